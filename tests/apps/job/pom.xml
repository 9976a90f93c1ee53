<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>sunda.tests</groupId>
    <artifactId>apps</artifactId>
    <version>1</version>
  </parent>
  <artifactId>job</artifactId>
</project>
