---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vaultconnections.secretsource.dev
spec:
  group: secretsource.dev
  names:
    kind: VaultConnection
    plural: vaultconnections
    singular: vaultconnection
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.address
      name: Address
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
          Says where a Vault is, how to log in to it, and which namespaces may use which
          paths.
        properties:
          spec:
            description: Where Vault is, and who may use it.
            properties:
              address:
                description: Vault's URL.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be a URL such as https://vault.example.com:8200, with no user, query,
                    fragment or space
                  rule: self.matches(r'^https?://[^\s?#@]+$')
              allowPlaintext:
                description: Allows an http address that is not loopback.
                type: boolean
              allowedNamespaces:
                description: "The namespaces that may use this connection; `*` is a wildcard. Default: all."
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              allowedPaths:
                description: "The paths that may be read. `*` spans slashes and {namespace} is the SecretSource's. Default: all for kubernetes and jwt, else none."
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              allowedWritePaths:
                description: "The paths that may be written: persist, signing, decrypting and POSTs. Written and defaulted as allowedPaths."
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              auth:
                description: How to log in. Exactly one method is set.
                properties:
                  appRole:
                    description: "Vault's AppRole method: one identity for all namespaces."
                    properties:
                      mount:
                        description: "Where the method is mounted. Default: approle."
                        maxLength: 253
                        minLength: 1
                        type: string
                      roleId:
                        description: The role id.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      secretRef:
                        description: The Secret that holds the secret id, by default under secret-id.
                        properties:
                          key:
                            description: The key that holds the credential.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: must have only letters, digits, '-', '_' and '.'
                              rule: self.matches(r'^[-._a-zA-Z0-9]+$')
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
                    - roleId
                    - secretRef
                    type: object
                  cert:
                    description: "Vault's TLS certificate method: one identity for all namespaces."
                    properties:
                      mount:
                        description: "Where the method is mounted. Default: cert."
                        maxLength: 253
                        minLength: 1
                        type: string
                      role:
                        description: "The certificate role. Default: any that matches."
                        maxLength: 253
                        minLength: 1
                        type: string
                      secretRef:
                        description: The Secret that holds the client's tls.crt and tls.key.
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
                  jwt:
                    description: Vault's JWT method, as a ServiceAccount of the SecretSource's namespace.
                    properties:
                      audience:
                        description: "The audience of the ServiceAccount's token. Default: vault."
                        maxLength: 253
                        minLength: 1
                        type: string
                      mount:
                        description: "Where the method is mounted. Default: the method's name."
                        maxLength: 253
                        minLength: 1
                        type: string
                      role:
                        description: "The role, unless a SecretSource names one. Default: {namespace}."
                        maxLength: 253
                        minLength: 1
                        type: string
                      serviceAccount:
                        description: "The ServiceAccount, unless a SecretSource names one. Default: default."
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must have only lower-case letters, digits, '-' and '.', and each part between
                            dots must start and end with a letter or digit
                          rule: >-
                            self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    type: object
                  kubernetes:
                    description: Vault's Kubernetes method, as a ServiceAccount of the SecretSource's namespace.
                    properties:
                      audience:
                        description: "The audience of the ServiceAccount's token. Default: vault."
                        maxLength: 253
                        minLength: 1
                        type: string
                      mount:
                        description: "Where the method is mounted. Default: the method's name."
                        maxLength: 253
                        minLength: 1
                        type: string
                      role:
                        description: "The role, unless a SecretSource names one. Default: {namespace}."
                        maxLength: 253
                        minLength: 1
                        type: string
                      serviceAccount:
                        description: "The ServiceAccount, unless a SecretSource names one. Default: default."
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must have only lower-case letters, digits, '-' and '.', and each part between
                            dots must start and end with a letter or digit
                          rule: >-
                            self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    type: object
                  token:
                    description: "A token from a Secret: one identity for all namespaces."
                    properties:
                      secretRef:
                        description: The Secret that holds the token, by default under token.
                        properties:
                          key:
                            description: The key that holds the credential.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: must have only letters, digits, '-', '_' and '.'
                              rule: self.matches(r'^[-._a-zA-Z0-9]+$')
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
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of appRole, cert, jwt, kubernetes, token
                  rule: "(has(self.appRole) ? 1 : 0) + (has(self.cert) ? 1 : 0) + (has(self.jwt) ? 1 : 0) + (has(self.kubernetes) ? 1 : 0) + (has(self.token) ? 1 : 0) == 1"
              caBundle:
                description: "PEM certificates that Vault's certificate must chain to. Default: the system's roots."
                maxLength: 262144
                minLength: 1
                type: string
              caBundleRef:
                description: Where to read those certificates from.
                properties:
                  key:
                    description: "Default: ca.crt."
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must have only letters, digits, '-', '_' and '.'
                      rule: self.matches(r'^[-._a-zA-Z0-9]+$')
                  kind:
                    description: Secret or ConfigMap.
                    enum:
                    - Secret
                    - ConfigMap
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must have only lower-case letters, digits, '-' and '.', and each part between
                        dots must start and end with a letter or digit
                      rule: >-
                        self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  namespace:
                    description: The object's namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must have only lower-case letters, digits and '-', and start and end with a
                        letter or digit
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                required:
                - kind
                - name
                - namespace
                type: object
              namespace:
                description: The Vault namespace.
                maxLength: 1024
                minLength: 1
                type: string
            required:
            - address
            - auth
            type: object
            x-kubernetes-validations:
            - message: caBundle and caBundleRef exclude each other
              rule: "!(has(self.caBundle) && has(self.caBundleRef))"
            - message: address must be https, unless it is loopback or allowPlaintext is true
              rule: >-
                self.address.startsWith('https://') || (has(self.allowPlaintext) &&
                self.allowPlaintext) ||
                self.address.matches('^http://(localhost|127([.][0-9]{1,3}){3}|[[]::1[]])(:[0-9]+)?(/.*)?$')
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
        title: VaultConnection
        type: object
    served: true
    storage: true
    subresources:
      status: {}
