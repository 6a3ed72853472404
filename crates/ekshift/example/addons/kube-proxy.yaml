# Self-managed, and tuned by hand: IPVS in place of iptables.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-proxy, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-proxy-config, namespace: kube-system}
data:
  config: |
    apiVersion: kubeproxy.config.k8s.io/v1alpha1
    kind: KubeProxyConfiguration
    mode: ipvs
    clientConnection: {kubeconfig: /var/lib/kube-proxy/kubeconfig}
    conntrack: {maxPerCore: 32768, min: 131072}
    metricsBindAddress: 0.0.0.0:10249
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-proxy
  namespace: kube-system
  labels: {k8s-app: kube-proxy}
spec:
  selector: {matchLabels: {k8s-app: kube-proxy}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}
  template:
    metadata: {labels: {k8s-app: kube-proxy}}
    spec:
      serviceAccountName: kube-proxy
      priorityClassName: system-node-critical
      hostNetwork: true
      tolerations: [{operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/os, operator: In, values: [linux]}
                  - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
      volumes: [{name: config, configMap: {name: kube-proxy-config}}]
      containers:
        - name: kube-proxy
          image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/eks/kube-proxy:v1.32.0-minimal-eksbuild.2
          command: [kube-proxy, --v=2, --config=/var/lib/kube-proxy-config/config]
          volumeMounts: [{name: config, mountPath: /var/lib/kube-proxy-config/}]
          resources: {requests: {cpu: 100m}}
          securityContext: {privileged: true}
