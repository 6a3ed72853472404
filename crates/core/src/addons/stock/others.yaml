# Add-ons whose edits are not understood: the workloads that give a self-managed install away, and
# the service account that takes the add-on's role.
aws-ebs-csi-driver:
  workloads: [ebs-csi-controller, ebs-csi-node]
  service_account: "kube-system:ebs-csi-controller-sa"
  lists:
    controller.tolerations:
      - {key: CriticalAddonsOnly, operator: Exists}
      - {effect: NoExecute, operator: Exists, tolerationSeconds: 300}
aws-efs-csi-driver: {workloads: [efs-csi-controller, efs-csi-node], service_account: "kube-system:efs-csi-controller-sa"}
aws-fsx-csi-driver: {workloads: [fsx-csi-controller, fsx-csi-node], service_account: "kube-system:fsx-csi-controller-sa"}
aws-mountpoint-s3-csi-driver: {workloads: [s3-csi-node], service_account: "kube-system:s3-csi-driver-sa"}
amazon-cloudwatch-observability: {workloads: [cloudwatch-agent], service_account: "amazon-cloudwatch:cloudwatch-agent"}
adot: {workloads: [opentelemetry-operator]}
