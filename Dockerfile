# docker build -t t3a .                              for a CPU
# docker build -t t3a --build-arg RUNTIME=gpu .      for CUDA 13, or gpu-cuda12; its libraries come as wheels
FROM python:3.13-slim
ARG RUNTIME=cpu

WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY runtime runtime
COPY training training
COPY export export
COPY tools tools
RUN pip install --no-cache-dir --prefer-binary ".[${RUNTIME},live]"

RUN useradd --uid 1000 --create-home t3a && install --directory --owner t3a /results
USER 1000
WORKDIR /home/t3a
VOLUME /results
EXPOSE 8733
HEALTHCHECK --start-period=60s CMD python -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8733, timeout=20); c.request('GET', '/health'); exit(c.getresponse().status != 200)"
ENTRYPOINT ["t3a"]
CMD ["serve", "/results", "--model", "/model", "--host", "0.0.0.0"]
