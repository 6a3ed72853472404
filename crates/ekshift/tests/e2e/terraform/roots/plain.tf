terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "6.46.0" }
  }
}

provider "aws" {
  skip_metadata_api_check = true
}

data "aws_iam_role" "deploy" {
  name = "deploy"
}

resource "aws_eks_cluster" "this" {
  name     = "shop"
  version  = "1.32"
  role_arn = "arn:aws:iam::111122223333:role/shop-cluster"

  vpc_config {
    subnet_ids = ["subnet-0a11b22c33d44e55f", "subnet-0b66c77d88e99f00a"]
  }
}
