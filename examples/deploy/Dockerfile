# UNTRIED: this image has not been built. From the root of the repository:
#
#   docker build -f examples/deploy/Dockerfile --build-arg VERSION="$(git describe --tags --always)" -t duduclaw .
#
# It has no Node or Python. Add whatever your stdio servers and agents' clients need.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs \
    -ldflags "-s -w -X duduclaw.dev/duduclaw/schema.release=$VERSION" -o /duduclaw ./cli/duduclaw

FROM alpine:3
RUN apk add --no-cache ca-certificates tini tzdata && adduser -D -u 10001 -h /var/lib/duduclaw duduclaw
COPY --from=build /duduclaw /usr/local/bin/
USER 10001
ENV DUDUCLAW_HOME=/var/lib/duduclaw/home
VOLUME /var/lib/duduclaw
EXPOSE 8765
# tini reaps what stdio servers leave behind.
ENTRYPOINT ["tini", "--", "duduclaw", "-C", "/etc/duduclaw"]
CMD ["serve", "--bind", "0.0.0.0:8765", "--log-format", "json"]
