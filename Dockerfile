FROM python:3.12-slim AS build
# Give the address of PyTorch's CPU index here for an image about 4 GB smaller.
ARG TORCH_INDEX=
RUN apt-get update && apt-get install -y --no-install-recommends g++ && python -m venv /opt/borewise
WORKDIR /source
COPY requirements.lock .
RUN if [ -n "$TORCH_INDEX" ]; then \
      /opt/borewise/bin/pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" \
        --constraint requirements.lock torch; \
    fi
COPY . .
RUN /opt/borewise/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.12-slim
COPY --from=build /opt/borewise /opt/borewise
RUN useradd --create-home --uid 10001 borewise && install -d -o borewise /data
USER borewise
WORKDIR /data
ENV PATH=/opt/borewise/bin:$PATH BOREWISE_DIR=/data/project NUMBA_CACHE_DIR=/data/compiled
ENTRYPOINT ["borewise"]
