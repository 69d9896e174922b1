# Two instances of the shop behind nginx. docs/shop.md says how to start them.
name: shop

x-shop: &shop
  build:
    context: ../../..
    dockerfile: examples/shop/deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 40s
  environment:
    SHOP_SMS_URL: ${SHOP_SMS_URL:?the URL of your SMS gateway}
    SHOP_DB: postgres://shop:${SHOP_SERVER_PASSWORD:?a password of letters and digits}@postgres/shop?sslmode=disable
    SHOP_REDIS: redis://:${SHOP_SERVER_PASSWORD}@redis:6379/0
    SHOP_AMQP: amqp://shop:${SHOP_SERVER_PASSWORD}@rabbitmq/
    SHOP_PROXIES: 172.30.0.2
  volumes:
    - keys:/data
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }

services:
  shop1: *shop
  shop2: *shop

  nginx:
    image: nginx:1.28
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    networks:
      default: { ipv4_address: 172.30.0.2 }
    depends_on: [shop1, shop2]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${SHOP_SERVER_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, shop]
      interval: 5s
      retries: 20

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, "${SHOP_SERVER_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${SHOP_SERVER_PASSWORD}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 20

  rabbitmq:
    image: rabbitmq:4.2
    restart: unless-stopped
    hostname: rabbitmq # its data is kept under this name
    environment:
      RABBITMQ_DEFAULT_USER: shop
      RABBITMQ_DEFAULT_PASS: ${SHOP_SERVER_PASSWORD}
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: -rabbit dead_letter_worker_publisher_confirm_timeout 5000
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]
      interval: 5s
      retries: 30

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.0.0/24
          ip_range: 172.30.0.128/25 # leaves nginx its address

volumes:
  keys:
  postgres:
  redis:
  rabbitmq:
