FROM python:3.13-slim-trixie

# For `jornadas backup` and `restore`; `--verify` starts a server of its own. The major version must be the database's.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-common \
    && echo 'create_main_cluster = false' >> /etc/postgresql-common/createcluster.conf \
    && apt-get install -y --no-install-recommends postgresql-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 jornadas \
    && install -d -o jornadas -m 700 /backups

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt /source

USER jornadas
WORKDIR /home/jornadas
EXPOSE 8000
ENTRYPOINT ["jornadas"]
CMD ["web", "--host", "0.0.0.0"]
