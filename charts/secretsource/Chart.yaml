apiVersion: v2
name: secretsource
description: Makes Secrets in the cluster, from Vault or by generating them once, and keeps caBundles in step.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"  # -0 admits the suffixes of managed clusters, as in 1.30.0-eks-1234
keywords: [secrets, vault, certificates, gitops]
