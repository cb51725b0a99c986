# The lobbies, and what they may ask of the cluster. See docs/fleet.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: arena-lobby
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arena-lobby
rules:
  - apiGroups: [agones.dev]
    resources: [gameservers]
    verbs: [list]
  - apiGroups: [allocation.agones.dev]
    resources: [gameserverallocations]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: arena-lobby
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: arena-lobby}
subjects:
  - {kind: ServiceAccount, name: arena-lobby}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: arena-lobby
spec:
  replicas: 2
  selector:
    matchLabels: {app: arena-lobby}
  template:
    metadata:
      labels: {app: arena-lobby}
    spec:
      serviceAccountName: arena-lobby
      containers:
        - name: lobby
          image: arena:1
          args:
            - lobby
            - -listen=:8080
            - -fleet=arena
            - -ticket-key=/keys/private.pem
            - -service-account=/var/run/secrets/kubernetes.io/serviceaccount
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
          readinessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
      volumes:
        - name: keys
          secret:
            secretName: arena-tickets
            items: [{key: private.pem, path: private.pem}]
---
# This is plain HTTP. Before real players use it, put TLS in front, since a ticket is a secret.
apiVersion: v1
kind: Service
metadata:
  name: arena-lobby
spec:
  type: LoadBalancer
  # Keeps each caller's own address, which the lobby's limits count by.
  externalTrafficPolicy: Local
  selector: {app: arena-lobby}
  ports:
    - {name: http, port: 80, targetPort: http}
