# From the top of the tree: docker build -f deploy/Dockerfile -t sunda .
FROM eclipse-temurin:25-jdk-noble AS build
COPY . /source
RUN /source/deploy/make-deb

FROM eclipse-temurin:25-jre-noble
ENV SUNDA_JDK=/opt/java/openjdk
RUN --mount=from=build,source=/source/build,target=/packages \
    groupadd --system --gid 900 sunda && useradd --system --uid 900 --gid 900 --home-dir /var/lib/sunda sunda && \
    apt-get update && apt-get install -y --no-install-recommends /packages/sunda_*.deb && rm -rf /var/lib/apt/lists/*
USER 900:900
VOLUME /var/lib/sunda
EXPOSE 8443 9443
ENTRYPOINT ["sunda"]
CMD ["serve", "--state", "/var/lib/sunda", "--admin", "0.0.0.0:9443", "--https", "0.0.0.0:8443"]
