# Identical nodes behind one Service. docs/deployment.md lists the two Secrets that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [nodes.yaml, services.yaml]
images:
  - {name: sunda, newTag: 0.1.0}
configMapGenerator:
  # A change gives this one a new name, and so restarts the nodes in turn.
  - name: sunda-settings
    files: [sunda.conf]
  # This one keeps its name: running nodes follow it.
  - name: sunda-apps
    files: [apps.yaml]
    options: {disableNameSuffixHash: true}
