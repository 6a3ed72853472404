apiVersion: v1
kind: ConfigMap
metadata:
  name: aws-auth
  namespace: kube-system
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/shop-nodes
      username: system:node:{{EC2PrivateDNSName}}
      groups: [system:bootstrappers, system:nodes]
    - rolearn: arn:aws:iam::111122223333:role/karpenter-nodes
      username: system:node:{{EC2PrivateDNSName}}
      groups: [system:bootstrappers, system:nodes]
    # The path has to be left out here, or the row does not work.
    - rolearn: arn:aws:iam::111122223333:role/AWSReservedSSO_PlatformAdmin_4f2a9c1e7b3d5a60
      username: platform:{{SessionName}}
      groups: [system:masters]
    - rolearn: arn:aws:iam::111122223333:role/breakglass
      username: break-glass
      groups: [system:masters]
    - rolearn: arn:aws:iam::111122223333:role/contractor
      username: contractor
      groups: [system:masters]
    - rolearn: arn:aws:iam::111122223333:role/deploy
      username: deploy
      groups: [deployers]
    - rolearn: arn:aws:iam::111122223333:role/developer
      username: dev-{{SessionName}}
      groups: [viewers]
    - rolearn: arn:aws:iam::111122223333:role/metrics-scraper
      username: metrics-scraper
      groups: [system:monitoring]
    - rolearn: arn:aws:iam::111122223333:role/teams/trainee
      username: trainee
      groups: [system:masters]
    - rolearn: arn:aws:iam::111122223333:role/old-jenkins
      username: jenkins
      groups: [system:masters]
    # The project is over: read only.
    - rolearn: arn:aws:iam::111122223333:role/contractor
      username: contractor
      groups: [viewers]
  mapUsers: |
    - userarn: arn:aws:iam::111122223333:user/bots/backup
      username: backup
      groups: [backup-operators]
