terraform {
  required_providers {
    aws        = { source = "hashicorp/aws", version = "5.100.0" }
    kubernetes = { source = "hashicorp/kubernetes", version = "2.38.0" }
  }
}

provider "aws" {
  skip_metadata_api_check = true
}

resource "aws_vpc" "this" {
  cidr_block = "10.20.0.0/16"
}

resource "aws_subnet" "this" {
  count      = 2
  vpc_id     = aws_vpc.this.id
  cidr_block = "10.20.${count.index}.0/24"
}

resource "aws_iam_role" "release" {
  name = "release"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { AWS = "111122223333" } }]
  })
}

data "aws_eks_cluster_auth" "this" {
  name = module.eks.cluster_name
}

provider "kubernetes" {
  host                   = module.eks.cluster_endpoint
  cluster_ca_certificate = base64decode(module.eks.cluster_certificate_authority_data)
  token                  = data.aws_eks_cluster_auth.this.token
}

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "19.21.0"

  cluster_name            = "ledger"
  cluster_version         = "1.32"
  vpc_id                  = aws_vpc.this.id
  subnet_ids              = aws_subnet.this[*].id
  enable_irsa             = false
  dataplane_wait_duration = "1s"

  eks_managed_node_groups = { main = {} }
  cluster_addons          = { kube-proxy = { resolve_conflicts = "OVERWRITE" } }

  manage_aws_auth_configmap = true
  aws_auth_roles = [
    { rolearn = aws_iam_role.release.arn, username = "release", groups = ["system:masters"] },
    { rolearn = "arn:aws:iam::111122223333:role/deploy", username = "deploy", groups = ["deployers"] },
  ]
  aws_auth_users = [
    { userarn = "arn:aws:iam::111122223333:user/bots/backup", username = "backup", groups = ["backup-operators"] },
  ]
}
