# The base needs a glibc at least as new as that of the machine that built bin/weir.
ARG BASE=debian:stable-slim
FROM $BASE

# The Kafka client in bin/weir links to OpenSSL 3 and zlib.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system weir \
    && install --directory --owner weir /var/lib/weir

COPY --chown=weir run /opt/weir/
COPY --chown=weir bin /opt/weir/bin
COPY --chown=weir pipeline /opt/weir/pipeline
${image}USER weir
ENTRYPOINT ["/opt/weir/run"${arguments}]
