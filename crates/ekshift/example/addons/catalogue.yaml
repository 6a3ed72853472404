# A small catalogue, made for this example, in the shapes of `aws eks describe-addon-versions` and
# `aws eks describe-addon-configuration`. EKS offers many more versions, and its schemas more keys.
- addons:
    - addonName: vpc-cni
      addonVersions:
        - {addonVersion: v1.21.1-eksbuild.8, compatibilities: &offered [{clusterVersion: "1.32", platformVersions: ["*"], defaultVersion: false}]}
        - {addonVersion: v1.20.4-eksbuild.2, compatibilities: &default [{clusterVersion: "1.32", platformVersions: ["*"], defaultVersion: true}]}
        - {addonVersion: v1.19.6-eksbuild.1, compatibilities: *offered}
        - {addonVersion: v1.18.6-eksbuild.1, compatibilities: *offered}
        - {addonVersion: v1.17.1-eksbuild.1, compatibilities: *offered}
    - addonName: coredns
      addonVersions:
        - {addonVersion: v1.11.4-eksbuild.40, compatibilities: *default}
        - {addonVersion: v1.11.4-eksbuild.2, compatibilities: *offered}
        - {addonVersion: v1.11.3-eksbuild.1, compatibilities: *offered}
    - addonName: kube-proxy
      addonVersions:
        - {addonVersion: v1.32.3-eksbuild.7, compatibilities: *default}
        - {addonVersion: v1.32.0-eksbuild.2, compatibilities: *offered}

- addonName: vpc-cni
  addonVersion: v1.17.1-eksbuild.1
  configurationSchema: |
    {"type": "object", "additionalProperties": false, "properties": {
      "env": {"type": "object", "additionalProperties": false, "properties": {
        "ENABLE_PREFIX_DELEGATION": {"type": "string", "format": "boolean"},
        "WARM_IP_TARGET": {"type": "string", "format": "integer"}}}}}
- addonName: vpc-cni
  addonVersion: v1.18.6-eksbuild.1
  configurationSchema: &vpc_cni |
    {"type": "object", "additionalProperties": false,
     "definitions": {
      "flag": {"type": "string", "format": "boolean"},
      "number": {"type": "string", "format": "integer"}},
     "properties": {
      "env": {"type": "object", "additionalProperties": false, "properties": {
        "AWS_VPC_ENI_MTU": {"$ref": "#/definitions/number"},
        "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG": {"$ref": "#/definitions/flag"},
        "AWS_VPC_K8S_CNI_EXTERNALSNAT": {"$ref": "#/definitions/flag"},
        "AWS_VPC_K8S_CNI_LOGLEVEL": {"type": "string"},
        "ENABLE_POD_ENI": {"$ref": "#/definitions/flag"},
        "ENABLE_PREFIX_DELEGATION": {"$ref": "#/definitions/flag"},
        "MINIMUM_IP_TARGET": {"$ref": "#/definitions/number"},
        "WARM_ENI_TARGET": {"$ref": "#/definitions/number"},
        "WARM_IP_TARGET": {"$ref": "#/definitions/number"},
        "WARM_PREFIX_TARGET": {"$ref": "#/definitions/number"}}},
      "extraEnv": {"type": "array"},
      "init": {"type": "object", "additionalProperties": false, "properties": {
        "env": {"type": "object", "additionalProperties": false, "properties": {
          "DISABLE_TCP_EARLY_DEMUX": {"$ref": "#/definitions/flag"}}}}},
      "nodeAgent": {"type": "object", "additionalProperties": false, "properties": {
        "enabled": {"type": "boolean"},
        "enablePolicyEventLogs": {"$ref": "#/definitions/flag"}}},
      "enableNetworkPolicy": {"$ref": "#/definitions/flag"},
      "enableWindowsIpam": {"$ref": "#/definitions/flag"},
      "affinity": {"type": "object"},
      "resources": {"type": "object"},
      "tolerations": {"type": "array"}}}
- {addonName: vpc-cni, addonVersion: v1.19.6-eksbuild.1, configurationSchema: *vpc_cni}
- {addonName: vpc-cni, addonVersion: v1.20.4-eksbuild.2, configurationSchema: *vpc_cni}
- {addonName: vpc-cni, addonVersion: v1.21.1-eksbuild.8, configurationSchema: *vpc_cni}

- addonName: coredns
  addonVersion: v1.11.3-eksbuild.1
  configurationSchema: &coredns |
    {"type": "object", "additionalProperties": false, "properties": {
      "corefile": {"type": "string"},
      "replicaCount": {"type": "integer"},
      "affinity": {"type": "object"},
      "autoScaling": {"type": "object"},
      "nodeSelector": {"type": "object"},
      "podAnnotations": {"type": "object"},
      "podLabels": {"type": "object"},
      "resources": {"type": "object"},
      "tolerations": {"type": "array"},
      "topologySpreadConstraints": {"type": "array"}}}
- {addonName: coredns, addonVersion: v1.11.4-eksbuild.2, configurationSchema: *coredns}
- {addonName: coredns, addonVersion: v1.11.4-eksbuild.40, configurationSchema: *coredns}

- addonName: kube-proxy
  addonVersion: v1.32.0-eksbuild.2
  configurationSchema: &kube_proxy |
    {"type": "object", "additionalProperties": false, "properties": {
      "mode": {"enum": ["iptables", "ipvs", "nftables"]},
      "ipvs": {"type": "object", "additionalProperties": false, "properties": {"scheduler": {"type": "string"}}},
      "podAnnotations": {"type": "object"},
      "podLabels": {"type": "object"},
      "resources": {"type": "object"}}}
- {addonName: kube-proxy, addonVersion: v1.32.3-eksbuild.7, configurationSchema: *kube_proxy}
