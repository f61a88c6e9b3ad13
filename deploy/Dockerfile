# From the repository's root: docker build -f deploy/Dockerfile -t sidecall .
# Untested: this file has not been built with a container engine.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path crates/sidecall --root /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 700 -o 10001 -g 10001 /var/lib/sidecall
COPY --from=build /out/bin/sidecall /usr/local/bin/
USER 10001:10001
ENV SIDECALL_LISTEN=0.0.0.0:8640 SIDECALL_DATA_DIR=/var/lib/sidecall
VOLUME /var/lib/sidecall
EXPOSE 8640
HEALTHCHECK --interval=5s --timeout=2s CMD ["curl", "-fsS", "http://127.0.0.1:8640/readyz"]
ENTRYPOINT ["sidecall"]
CMD ["serve"]
