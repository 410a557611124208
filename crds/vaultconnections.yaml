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
          A VaultConnection says where a Vault server is, how the controller logs in to
          it, and which namespaces may use which paths.
        properties:
          spec:
            description: Vault's address, the login method, and the rules on who may use the connection.
            properties:
              address:
                description: The URL of Vault, such as `https://vault.example.com:8200`.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be a URL such as https://vault.example.com:8200, with no user, query,
                    fragment or space
                  rule: self.matches(r'^https?://[^\s?#@]+$')
              allowPlaintext:
                description: "If true, address may use http instead of https. A loopback address may always use http. Default: false."
                type: boolean
              allowedNamespaces:
                description: "The namespaces that may use this connection. In a name, `*` matches any text. Default: all namespaces."
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              allowedPaths:
                description: >-
                  The Vault paths that SecretSources may read. `*` matches any text, including
                  slashes, and {namespace} stands for the SecretSource's namespace. By default, the
                  kubernetes and jwt methods allow all paths, and the other methods allow none.
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              allowedWritePaths:
                description: >-
                  The Vault paths that SecretSources may write to, which they need for persist,
                  signing, decrypting and other POST requests. The patterns work as in allowedPaths.
                  By default, the kubernetes and jwt methods allow all paths, and the other
                  methods allow none.
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              auth:
                description: How the controller logs in to Vault. Set exactly one method.
                properties:
                  appRole:
                    description: >-
                      The controller logs in with Vault's AppRole method. All namespaces share this
                      one identity.
                    properties:
                      mount:
                        description: "The path at which the auth method is mounted in Vault. Default: approle."
                        maxLength: 253
                        minLength: 1
                        type: string
                      roleId:
                        description: The role ID of the AppRole.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      secretRef:
                        description: >-
                          The Secret that holds the AppRole's secret ID. By default, the controller reads
                          the key secret-id.
                        properties:
                          key:
                            description: "The key that holds the credential. Default: secret-id for appRole, and token for the token method."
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
                    description: >-
                      The controller logs in with a TLS client certificate. All namespaces share this
                      one identity.
                    properties:
                      mount:
                        description: "The path at which the auth method is mounted in Vault. Default: cert."
                        maxLength: 253
                        minLength: 1
                        type: string
                      role:
                        description: >-
                          The certificate role to log in with. By default, Vault uses any role that
                          matches the certificate.
                        maxLength: 253
                        minLength: 1
                        type: string
                      secretRef:
                        description: >-
                          The Secret that holds the client certificate in tls.crt, and its private key in
                          tls.key.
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
                    description: >-
                      The controller logs in with Vault's JWT method, as a ServiceAccount in the
                      SecretSource's namespace.
                    properties:
                      audience:
                        description: "The audience of the ServiceAccount's token. Default: vault."
                        maxLength: 253
                        minLength: 1
                        type: string
                      mount:
                        description: "The path at which the auth method is mounted in Vault. Default: the method's name, which is kubernetes or jwt."
                        maxLength: 253
                        minLength: 1
                        type: string
                      role:
                        description: >-
                          The Vault role to log in with, unless a SecretSource sets vaultAuth.role. The
                          default is {namespace}, which stands for the SecretSource's namespace.
                        maxLength: 253
                        minLength: 1
                        type: string
                      serviceAccount:
                        description: "The ServiceAccount to log in as, unless a SecretSource sets vaultAuth.serviceAccount. Default: the ServiceAccount named default."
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
                    description: >-
                      The controller logs in with Vault's Kubernetes method, as a ServiceAccount in
                      the SecretSource's namespace.
                    properties:
                      audience:
                        description: "The audience of the ServiceAccount's token. Default: vault."
                        maxLength: 253
                        minLength: 1
                        type: string
                      mount:
                        description: "The path at which the auth method is mounted in Vault. Default: the method's name, which is kubernetes or jwt."
                        maxLength: 253
                        minLength: 1
                        type: string
                      role:
                        description: >-
                          The Vault role to log in with, unless a SecretSource sets vaultAuth.role. The
                          default is {namespace}, which stands for the SecretSource's namespace.
                        maxLength: 253
                        minLength: 1
                        type: string
                      serviceAccount:
                        description: "The ServiceAccount to log in as, unless a SecretSource sets vaultAuth.serviceAccount. Default: the ServiceAccount named default."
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
                    description: >-
                      The controller uses a Vault token from a Secret. All namespaces share this one
                      identity.
                    properties:
                      secretRef:
                        description: >-
                          The Secret that holds the Vault token. By default, the controller reads the key
                          named token.
                        properties:
                          key:
                            description: "The key that holds the credential. Default: secret-id for appRole, and token for the token method."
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
                description: "The CA certificates, in PEM, with which the controller verifies Vault's certificate. Default: the system's root certificates."
                maxLength: 262144
                minLength: 1
                type: string
              caBundleRef:
                description: >-
                  A Secret or ConfigMap that holds the CA certificates with which the controller
                  verifies Vault's certificate. Use it instead of caBundle.
                properties:
                  key:
                    description: "The key that holds the certificates. Default: ca.crt."
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must have only letters, digits, '-', '_' and '.'
                      rule: self.matches(r'^[-._a-zA-Z0-9]+$')
                  kind:
                    description: "The kind of the object that holds the certificates: Secret or ConfigMap."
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
                description: "The namespace inside Vault, which is not a Kubernetes namespace. Default: none."
                maxLength: 1024
                minLength: 1
                type: string
            required:
            - address
            - auth
            type: object
            x-kubernetes-validations:
            - message: caBundle and caBundleRef cannot both be set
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
        title: VaultConnection
        type: object
    served: true
    storage: true
    subresources:
      status: {}
