authentication_mode: API
access_entry_map:
  arn:aws:iam::111122223333:role/teams/trainee:
    type: STANDARD
    user_name: trainee:{{SessionName}}
    kubernetes_groups: [viewers]
    access_policy_associations:
      Edit: {access_scope: {type: namespace, namespaces: [checkout-*]}}
access_entries_for_nodes:
  EC2_LINUX: [arn:aws:iam::111122223333:role/karpenter-nodes]
  EC2_WINDOWS: []
remove_access: [arn:aws:iam::111122223333:role/contractor]
replace_node_roles: {}
addons:
  vpc-cni: {version: v1.19.6-eksbuild.1, configuration_values: {env: {WARM_IP_TARGET: "8"}}}
  kube-proxy:
    managed: false
    patch: [{op: add, path: /spec/minReadySeconds, value: 5}]
encryption:
  key_arn: arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab
accept:
  - {code: access-changes, subject: "arn:aws:iam::111122223333:role/retired", reason: nobody uses it}
