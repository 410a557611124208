---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awsconnections.secretsource.dev
spec:
  group: secretsource.dev
  names:
    kind: AwsConnection
    plural: awsconnections
    singular: awsconnection
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.region
      name: Region
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Says which region of AWS is used, how to log in to it, and which namespaces may
          use which secrets, parameters and keys.
        properties:
          spec:
            description: Which region of AWS is used, and who may use it.
            properties:
              allowedNames:
                description: "The secrets, parameters and KMS keys that may be used. `*` spans slashes and {namespace} is the SecretSource's. Default: all for webIdentity, none for accessKey."
                items:
                  maxLength: 2048
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              allowedNamespaces:
                description: "The namespaces that may use this connection; `*` is a wildcard. Default: all."
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              auth:
                description: How to log in. Exactly one method is set.
                properties:
                  accessKey:
                    description: "An access key from a Secret: one identity for all namespaces."
                    properties:
                      secretRef:
                        description: The Secret that holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        properties:
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                must have only lower-case letters, digits, '-' and '.', and each part between
                                dots must start and end with a letter or digit
                              rule: >-
                                self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                          namespace:
                            description: The Secret's namespace.
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                must have only lower-case letters, digits and '-', and start and end with a
                                letter or digit
                              rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        required:
                        - name
                        - namespace
                        type: object
                    required:
                    - secretRef
                    type: object
                  webIdentity:
                    description: >-
                      Assumes a role with the token of a ServiceAccount in the SecretSource's
                      namespace.
                    properties:
                      audience:
                        description: "The audience of that token. Default: sts.amazonaws.com."
                        maxLength: 253
                        minLength: 1
                        type: string
                      roleArn:
                        description: The role to assume. {namespace} is the SecretSource's.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must be the ARN of a role, such as
                            arn:aws:iam::111122223333:role/secrets-{namespace}
                          rule: self.matches(r'^arn:aws[-a-z]*:iam::[0-9]{12}:role/[!-~]+$')
                      serviceAccount:
                        description: "The ServiceAccount whose token is used. Default: default."
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must have only lower-case letters, digits, '-' and '.', and each part between
                            dots must start and end with a letter or digit
                          rule: >-
                            self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    required:
                    - roleArn
                    type: object
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of accessKey, webIdentity
                  rule: "(has(self.accessKey) ? 1 : 0) + (has(self.webIdentity) ? 1 : 0) == 1"
              caBundle:
                description: "PEM certificates that the endpoint's certificate must chain to. Default: the system's roots."
                maxLength: 262144
                minLength: 1
                type: string
              endpoint:
                description: "One URL for all services. Default: each service's own in the region."
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be a URL such as https://vault.example.com:8200, with no user, query,
                    fragment or space
                  rule: self.matches(r'^https?://[^\s?#@]+$')
              region:
                description: The region, such as eu-west-1.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: >-
                    must have only lower-case letters, digits and '-', and start and end with a
                    letter or digit
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
            required:
            - auth
            - region
            type: object
            x-kubernetes-validations:
            - message: endpoint must be https, unless it is loopback
              rule: "!has(self.endpoint) || self.endpoint.startsWith('https://') || self.endpoint.matches('^http://(localhost|127([.][0-9]{1,3}){3}|[[]::1[]])(:[0-9]+)?(/.*)?$')"
          status:
            description: Whether the connection can be used.
            properties:
              conditions:
                description: Ready.
                items:
                  properties:
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      description: What is at fault, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in CamelCase.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: Ready, Degraded or Stalled.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: AwsConnection
        type: object
    served: true
    storage: true
    subresources:
      status: {}
