# The game's servers. Each hosts many rooms. See docs/fleet.md.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 2
  template:
    spec:
      ports:
        # Players are sent to the first port.
        - name: default
          containerPort: 7777
          protocol: UDP
      health:
        initialDelaySeconds: 5
        periodSeconds: 5
        failureThreshold: 3
      counters:
        rooms:
          count: 0
          capacity: 50 # the same as -rooms
      template:
        spec:
          terminationGracePeriodSeconds: 630 # over -drain
          containers:
            - name: arena
              image: arena:1
              args:
                - server
                - -agones
                - -listen=:7777
                - -rooms=50
                - -max-players=4
                - -drain=10m
                - -ticket-keys=/keys/public.pem
              resources:
                # A limit on CPU would throttle ticks, so there is none.
                requests: {cpu: "1", memory: 256Mi}
                limits: {memory: 1Gi}
              volumeMounts:
                - {name: keys, mountPath: /keys, readOnly: true}
          volumes:
            - name: keys
              secret:
                secretName: arena-tickets
                # A server checks tickets, and cannot sign them.
                items: [{key: public.pem, path: public.pem}]
