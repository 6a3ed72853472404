# Self-managed, and tuned by hand: prefix delegation, and a smaller pool of warm addresses.
apiVersion: v1
kind: ServiceAccount
metadata: {name: aws-node, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: amazon-vpc-cni, namespace: kube-system}
data:
  enable-network-policy-controller: "false"
  enable-windows-ipam: "false"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: aws-node
  namespace: kube-system
  labels: {k8s-app: aws-node, app.kubernetes.io/managed-by: Helm}
spec:
  selector: {matchLabels: {k8s-app: aws-node}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}
  template:
    metadata: {labels: {k8s-app: aws-node}}
    spec:
      serviceAccountName: aws-node
      priorityClassName: system-node-critical
      hostNetwork: true
      terminationGracePeriodSeconds: 10
      tolerations: [{operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/os, operator: In, values: [linux]}
                  - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
      initContainers:
        - name: aws-vpc-cni-init
          image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/amazon-k8s-cni-init:v1.18.6-eksbuild.1
          env: [{name: DISABLE_TCP_EARLY_DEMUX, value: "false"}]
          securityContext: {privileged: true}
      containers:
        - name: aws-node
          image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/amazon-k8s-cni:v1.18.6-eksbuild.1
          env:
            - {name: ENABLE_PREFIX_DELEGATION, value: "true"}
            - {name: WARM_IP_TARGET, value: "5"}
            - {name: WARM_ENI_TARGET, value: "1"}
            - {name: WARM_PREFIX_TARGET, value: "1"}
            - {name: CLUSTER_NAME, value: shop}
            - {name: AWS_VPC_ENI_MTU, value: "9001"}
            - {name: AWS_VPC_K8S_CNI_LOGLEVEL, value: DEBUG}
            - {name: AWS_VPC_K8S_CNI_LOG_FILE, value: /host/var/log/aws-routed-eni/ipamd.log}
            - {name: AWS_VPC_K8S_PLUGIN_LOG_LEVEL, value: DEBUG}
            - {name: AWS_VPC_K8S_PLUGIN_LOG_FILE, value: /var/log/aws-routed-eni/plugin.log}
          resources: {requests: {cpu: 25m}}
          securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
          livenessProbe:
            exec: {command: [/app/grpc-health-probe, "-addr=:50051", -connect-timeout=5s, -rpc-timeout=5s]}
            initialDelaySeconds: 60
            timeoutSeconds: 10
          readinessProbe:
            exec: {command: [/app/grpc-health-probe, "-addr=:50051", -connect-timeout=5s, -rpc-timeout=5s]}
            initialDelaySeconds: 1
            timeoutSeconds: 10
        - name: aws-eks-nodeagent
          image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/amazon/aws-network-policy-agent:v1.1.4-eksbuild.1
          args: [--enable-ipv6=false, --enable-network-policy=false]
          securityContext: {privileged: true}
