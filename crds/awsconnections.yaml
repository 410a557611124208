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
          An AwsConnection says which AWS region to use, how the controller logs in, and
          which namespaces may use which secrets, parameters and keys.
        properties:
          spec:
            description: The AWS region, the login method, and the rules on who may use the connection.
            properties:
              allowedNames:
                description: >-
                  The secrets, parameters and KMS keys that SecretSources may use. `*` matches
                  any text, including slashes, and {namespace} stands for the SecretSource's
                  namespace. By default, webIdentity allows all names and accessKey allows none.
                items:
                  maxLength: 2048
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              allowedNamespaces:
                description: "The namespaces that may use this connection. In a name, `*` matches any text. Default: all namespaces."
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              auth:
                description: How the controller logs in to AWS. Set exactly one method.
                properties:
                  accessKey:
                    description: >-
                      The controller uses an access key from a Secret. All namespaces share this one
                      identity.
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
                      The controller assumes an IAM role with the token of a ServiceAccount in the
                      SecretSource's namespace.
                    properties:
                      audience:
                        description: "The audience of the ServiceAccount's token. Default: sts.amazonaws.com."
                        maxLength: 253
                        minLength: 1
                        type: string
                      roleArn:
                        description: >-
                          The ARN of the IAM role to assume. In it, {namespace} stands for the
                          SecretSource's namespace.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must be the ARN of a role, such as
                            arn:aws:iam::111122223333:role/secrets-{namespace}
                          rule: self.matches(r'^arn:aws[-a-z]*:iam::[0-9]{12}:role/[!-~]+$')
                      serviceAccount:
                        description: "The ServiceAccount whose token the controller sends to AWS. Default: the ServiceAccount named default."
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
                description: "The CA certificates, in PEM, with which the controller verifies the endpoint's certificate. Default: the system's root certificates."
                maxLength: 262144
                minLength: 1
                type: string
              endpoint:
                description: >-
                  One URL to use for all AWS services. By default, the controller uses each
                  service's standard endpoint in the region.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be a URL such as https://vault.example.com:8200, with no user, query,
                    fragment or space
                  rule: self.matches(r'^https?://[^\s?#@]+$')
              region:
                description: The AWS region, such as eu-west-1.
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
                description: The Ready condition, which says whether the connection can be used.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status of this condition last changed.
                      format: date-time
                      type: string
                    message:
                      description: The details. If something is wrong, the message says what to do about it.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause as one CamelCase word, such as PermissionDenied.
                      type: string
                    status:
                      description: "Whether the condition holds: True or False."
                      type: string
                    type:
                      description: "The type of the condition: Ready, Degraded or Stalled. A connection has only Ready."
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
                description: The metadata.generation that this status describes.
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
