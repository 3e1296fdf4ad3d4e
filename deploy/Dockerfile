# From the repository's root: docker build -f deploy/Dockerfile -t gangsat:0.1.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY extender extender
COPY solver solver
COPY deploy/crds deploy/crds
COPY examples examples
COPY scheduler-config scheduler-config
RUN python -m venv --without-pip /opt/gangsat
RUN python -m pip --python /opt/gangsat/bin/python install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/gangsat /opt/gangsat
ENV PATH=/opt/gangsat/bin:$PATH
USER 65532:65532
ENTRYPOINT ["gangsat"]
CMD ["serve"]
