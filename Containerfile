# `wexec serve --http` with the engines for Python and JavaScript. It needs no privileges: see docs/serving.md.

FROM rust:1.95-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends clang llvm wasi-libc \
    && rustup target add wasm32-wasip1
WORKDIR /source
COPY . .
RUN cargo install --locked --path host/cli --root /opt/wexec \
    && WEXEC_ENGINE_DIR=/opt/wexec/engines /opt/wexec/bin/wexec engine add python javascript

FROM debian:bookworm-slim
COPY --from=build /opt/wexec /opt/wexec
# The authorities for the requests that `--allow-host` grants.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# Compiled code is only for the machine that made it, so the cache is filled at the first request.
ENV PATH=/opt/wexec/bin:$PATH WEXEC_ENGINE_DIR=/opt/wexec/engines WEXEC_CACHE_DIR=/tmp/wexec-cache
USER 65534:65534
EXPOSE 8080
ENTRYPOINT ["wexec", "serve", "--http", "0.0.0.0:8080", "--keys", "/etc/wexec/keys.json"]
