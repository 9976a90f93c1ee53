# The apps that every node runs, as conf/apps.yaml describes. Give each JAR by url and sha256.
apps: []
