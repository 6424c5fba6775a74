apiVersion: v1
kind: Namespace
metadata:
  name: saas
---
# An override fills these in for each tenant.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: saas
data:
  TENANT: ""
  PUBLIC_URL: ""
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: basic
  namespace: saas
spec:
  replicas: 1
  selector:
    matchLabels: {app: shop, plan: basic}
  template:
    metadata:
      labels: {app: shop, plan: basic}
    spec:
      containers:
        - name: shop
          image: registry.example/saas/basic:1.0
          envFrom:
            - configMapRef: {name: settings}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: premium
  namespace: saas
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop, plan: premium}
  template:
    metadata:
      labels: {app: shop, plan: premium}
    spec:
      containers:
        - name: shop
          image: registry.example/saas/premium:1.0
          envFrom:
            - configMapRef: {name: settings}
---
# The Service leads to whichever application the cluster runs.
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: saas
spec:
  selector: {app: shop}
  ports:
    - {port: 80, targetPort: 8080}
