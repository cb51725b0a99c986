# The arena, as both the fleet's server and its lobby. Build it from the repository's root:
#
#   docker build -f deploy/Dockerfile -t arena:1 .
FROM golang:1.25 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /arena ./examples/arena

# The arena has its window in the same program, and Ebitengine links that against glibc even without cgo.
FROM gcr.io/distroless/base-debian12:nonroot
COPY --from=build /arena /arena
# No shell stands between, so SIGTERM reaches the server.
ENTRYPOINT ["/arena"]
