# One plane on one machine. Run deploy/make-env.sh first; docs/operators.md tells the rest.
name: scanledger

x-service: &service
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [services]
  stop_grace_period: 1m
  logging: { driver: local }  # which rotates

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 2m

x-secrets: &secrets
  SCANLEDGER__KAFKA__PASSWORD: &kafka-password ${KAFKA_PASSWORD:?run deploy/make-env.sh}
  PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?run deploy/make-env.sh}
  SCANLEDGER__S3__ACCESS_KEY: &s3-access-key ${S3_ACCESS_KEY:?run deploy/make-env.sh}
  SCANLEDGER__S3__SECRET_KEY: &s3-secret-key ${S3_SECRET_KEY:?run deploy/make-env.sh}

x-part: &part
  <<: *service
  image: scanledger:local
  pull_policy: never  # `setup` builds it
  read_only: true
  tmpfs: [/tmp]
  environment: *secrets
  volumes:
    - home:/var/lib/scanledger
    - cache:/var/cache/scanledger
    - ./deploy/scanledger.toml:/var/lib/scanledger/scanledger.toml:ro
  depends_on:
    setup: { condition: service_completed_successfully }

x-worker: &worker
  <<: *part
  healthcheck:
    <<: *health
    test: [CMD, scanledger, probe, --port, "8471"]

services:
  setup:
    <<: *part
    build: .
    command: [setup]
    restart: "no"
    networks: [default, services]  # it downloads Tesseract, if a profile's language needs that
    healthcheck: { disable: true }
    depends_on:
      kafka: { condition: service_healthy }
      postgres: { condition: service_healthy }
      s3: { condition: service_healthy }

  api:
    <<: *part
    command: [api]
    networks: [default, services]
    ports: ["127.0.0.1:8470:8470"]  # plain HTTP, until deploy/scanledger.toml names a certificate
    healthcheck:
      <<: *health
      test: [CMD, scanledger, probe]

  core:
    <<: *worker
    command: [worker, project, dispatch, publish, seal, index, --health-port, "8471"]

  worker:
    <<: *worker
    command: [worker, admit, validate, promote, dispose, --health-port, "8471"]

  render:
    <<: *worker
    command: [worker, render, --health-port, "8471"]
    environment:
      <<: *secrets
      SCANLEDGER__WORK__CORES:  # from .env, if it is there

  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    user: appuser
    entrypoint: [bash, /etc/scanledger/kafka.sh]
    environment:
      CLASSPATH: /opt/kafka/libs/*
      PASSWORD: *kafka-password
      CONTROLLER_PASSWORD: ${KAFKA_CONTROLLER_PASSWORD:?run deploy/make-env.sh}
    volumes:
      - kafka:/var/lib/kafka/data
      - ./deploy/kafka.sh:/etc/scanledger/kafka.sh:ro
      - ./src/scanledger/stack/kafka.properties:/etc/scanledger/kafka.properties:ro
      - ./src/scanledger/stack/log4j2.properties:/etc/scanledger/log4j2.properties:ro
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, ": </dev/tcp/kafka/9092"]

  postgres:
    <<: *service
    image: postgres:18.6
    user: postgres
    command:
      - postgres
      - --max_connections=200
      - --shared_buffers=256MB
      - --jit=off
      # Statements and the details of errors can quote users' values.
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_ADMIN_PASSWORD:?run deploy/make-env.sh}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256 --encoding=UTF8 --locale=C
      SCANLEDGER_PASSWORD: *postgres-password
    volumes:
      - postgres:/var/lib/postgresql
      - ./deploy/postgres.sql:/docker-entrypoint-initdb.d/scanledger.sql:ro
    healthcheck:
      <<: *health
      # Over TCP, since the server that runs postgres.sql listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1]

  s3:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    user: seaweed
    working_dir: /data
    entrypoint: [sh, /etc/scanledger/s3.sh]
    command:
      - -dir=.
      # The master, volume server and filer ask for no key, so only the gateway leaves loopback.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -s3.iam=false
      - -master.telemetry=false
      # A lone master has nobody to hold an election with.
      - -master.raftHashicorp=true
      - -master.electionTimeout=100ms
      - -master.heartbeatInterval=50ms
      # A deleted key stays on the disk until its volume is compacted, so any waste is reason enough.
      - -master.garbageThreshold=0.000000001
      - -master.volumeSizeLimitMB=256
      - -volume.max=0  # as many as the disk holds
    environment:
      AWS_ACCESS_KEY_ID: *s3-access-key
      AWS_SECRET_ACCESS_KEY: *s3-secret-key
      WEED_MASTER_VOLUME_GROWTH_COPY_1: "1"
    volumes:
      - s3:/data
      - ./deploy/s3.sh:/etc/scanledger/s3.sh:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

networks:
  services: { internal: true }  # so the workers have no way out

volumes:
  home:  # the master key, the audit signing key and the tokens
  cache:
  kafka:
  postgres:
  s3:
