# `make image` builds an image of the same layout without Docker.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin forewarm
RUN cargo rustc --locked --release --bin forewarm-gate -- -C target-feature=+crt-static
RUN scripts/image/rootfs.sh target/release/forewarm target/release/forewarm-gate /rootfs

# scripts/image/build.sh says the same.
FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/forewarm"]
CMD ["run"]
