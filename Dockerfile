# The same files as `make image` packs, for those who build with Docker or not on Linux.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin secretsource \
 && packaging/rootfs.sh target/release/secretsource /rootfs

FROM scratch
COPY --from=build /rootfs /
ENV PATH=/usr/bin MALLOC_ARENA_MAX=2 MALLOC_MMAP_THRESHOLD_=131072
USER 65532:65532
ENTRYPOINT ["/usr/bin/secretsource"]
