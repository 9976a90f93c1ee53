apiVersion: v1
kind: Service
metadata:
  name: sunda
spec:
  selector: {app.kubernetes.io/name: sunda}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: https, port: 443, targetPort: https}
---
# Each node's control plane and metrics, as sunda-0.sunda-nodes and so on.
apiVersion: v1
kind: Service
metadata:
  name: sunda-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: sunda}
  ports:
    - {name: admin, port: 9443, targetPort: admin}
