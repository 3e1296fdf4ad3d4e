# `make release` builds this. BASE is any image with Python 3.11 or later and pip.
ARG BASE=python:3.11-slim
FROM $BASE AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY extender extender
COPY solver solver
COPY deploy/crds deploy/crds
COPY examples examples
COPY scheduler-config scheduler-config
RUN python -m venv --without-pip /opt/gangsat
RUN python -m pip --python /opt/gangsat/bin/python install --no-cache-dir -c constraints.txt .

FROM $BASE
COPY --from=build /opt/gangsat /opt/gangsat
ENV PATH=/opt/gangsat/bin:$PATH
USER 65532:65532
ENTRYPOINT ["gangsat"]
CMD ["serve"]
