# One image for the hub, the dashboard and the operator. It has no Spark and no Java: applications bring their own.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python -m venv --without-pip /opt/federation
WORKDIR /source
COPY . .
RUN pip --python /opt/federation/bin/python install --no-cache-dir .

FROM ${BASE}
COPY --from=build /opt/federation /opt/federation
ENV PATH=/opt/federation/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["federation"]
