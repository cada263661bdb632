# See "Docker Compose" in docs/operations.md. Every port is published on 127.0.0.1 alone.
x-borewise: &borewise
  image: borewise:local
  build:
    context: .
    args:
      TORCH_INDEX: ${TORCH_INDEX:-}
  user: "10001"
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  volumes:
    - project:/data
    - ./site:/site:ro
  environment: &environment
    BOREWISE_DIR: /data/project
    BOREWISE_SITE: ${BOREWISE_SITE:-/site/site.toml}
    BOREWISE_BROKER: ${BOREWISE_BROKER:-kafka:19092}
    BOREWISE_KAFKA_USERNAME: ${BOREWISE_KAFKA_USERNAME:-}
    BOREWISE_KAFKA_PASSWORD: ${BOREWISE_KAFKA_PASSWORD:-}
    BOREWISE_KAFKA_MECHANISM: ${BOREWISE_KAFKA_MECHANISM:-}
    BOREWISE_KAFKA_CA_FILE: ${BOREWISE_KAFKA_CA_FILE:-}

services:
  kafka:
    image: apache/kafka:3.9.1
    user: appuser
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_LISTENERS: HOST://:9092,SERVICES://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,SERVICES://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,SERVICES:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # A single broker has no replica, so only this keeps what it acknowledged through a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 15s
      timeout: 20s
      retries: 10

  worker:
    <<: *borewise
    command: [worker]
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck:
      test: [CMD, borewise, status, --check]
      interval: 30s
      start_period: 60s

  train:
    <<: *borewise
    command: [train, --every, "${BOREWISE_TRAIN_EVERY:-6h}"]
    depends_on:
      worker: { condition: service_healthy }
    healthcheck:
      test: [CMD, borewise, models]
      interval: 5m

  dashboard:
    <<: *borewise
    command: [dashboard, --host, 0.0.0.0, --port, "8501"]
    ports: ["127.0.0.1:8501:8501"]
    environment:
      <<: *environment
      BOREWISE_DASHBOARD_PASSWORD: ${BOREWISE_DASHBOARD_PASSWORD:-}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen('http://127.0.0.1:8501/_stcore/health')
      interval: 30s
      start_period: 30s

  simulated-feed:
    <<: *borewise
    profiles: [simulated]
    restart: "no"
    depends_on:
      kafka: { condition: service_healthy }
    entrypoint: [sh, -ec]
    command:
      - |
        test -d /data/simulated || borewise simulate --kind gripper --out /data/simulated
        borewise mapping /data/simulated/gripper-mapping.csv
        borewise replay /data/simulated/gripper --to 2026-01-11
        exec borewise replay /data/simulated/gripper --from 2026-01-11 --speed 10

volumes:
  kafka:
  project:
