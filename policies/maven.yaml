# Maven Central, for Maven, Gradle and sbt. Uploads go to central.sonatype.com, which is not declared.
version: 1
name: maven
description: Installs from Maven Central.

network:
  allow:
    - {to: repo.maven.apache.org, requests: [GET /**, HEAD /**]}
    - {to: repo1.maven.org, requests: [GET /**, HEAD /**]}
