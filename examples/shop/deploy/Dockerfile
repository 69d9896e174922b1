# The context is the root of the repository, since the shop builds on the library beside it.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 GOWORK=off go build -C examples/shop -trimpath -o /out/shop . && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/shop /shop
COPY --from=build --chown=nonroot:nonroot /out/data /data
ENV SHOP_ADDR=:8080 SHOP_DATA=/data
EXPOSE 8080
ENTRYPOINT ["/shop"]
