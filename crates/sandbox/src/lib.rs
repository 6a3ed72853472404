//! A local EKS in front of a real kube-apiserver. Internal to ekshift.
