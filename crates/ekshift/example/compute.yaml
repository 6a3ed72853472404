nodegroups: [main]
---
nodegroup:
  nodegroupName: main
  clusterName: shop
  status: ACTIVE
  version: "1.32"
  amiType: AL2023_x86_64_STANDARD
  nodeRole: arn:aws:iam::111122223333:role/shop-nodes
---
fargateProfileNames: []
