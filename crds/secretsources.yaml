---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: secretsources.secretsource.dev
spec:
  group: secretsource.dev
  names:
    kind: SecretSource
    plural: secretsources
    shortNames:
    - ssrc
    singular: secretsource
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.phase
      name: Rotation
      type: string
    - jsonPath: .status.notAfter
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.reason!="Published")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Declares what Secrets are made of. The controller fetches or generates the
          values, and keeps every caBundle that depends on them in step.
        properties:
          spec:
            description: What one or more Secrets are made of, and who must trust their certificates.
            properties:
              adopt:
                description: "Whether an existing Secret is taken over with its values: Never (default), IfPresent, IfEqual (only if none of its keys would change) or Required."
                enum:
                - Never
                - IfPresent
                - IfEqual
                - Required
                type: string
              awsAuth:
                description: How to reach and log in to AWS.
                properties:
                  connection:
                    description: "The AwsConnection to use. Default: default."
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must have only lower-case letters, digits, '-' and '.', and each part between
                        dots must start and end with a letter or digit
                      rule: >-
                        self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                type: object
              caBundles:
                description: Where the trust bundle is kept up to date.
                items:
                  properties:
                    also:
                      description: >-
                        More sources whose roots are written after those. They follow their source at
                        once, with no rotation.
                      items:
                        maxLength: 40
                        type: string
                      maxItems: 64
                      type: array
                    from:
                      description: >-
                        The source whose ca.crt is written. It may be left out where only one root is
                        in play.
                      maxLength: 40
                      type: string
                    key:
                      description: "The ConfigMap's key. Default: ca.crt."
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must have only letters, digits, '-', '_' and '.'
                        rule: self.matches(r'^[-._a-zA-Z0-9]+$')
                    kind:
                      description: The kind of the target.
                      enum:
                      - MutatingWebhookConfiguration
                      - ValidatingWebhookConfiguration
                      - CustomResourceDefinition
                      - APIService
                      - ConfigMap
                      type: string
                    name:
                      description: The name of the target.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits, '-' and '.', and start with a letter
                          or digit
                        rule: self.matches(r'^[a-z0-9][-a-z0-9.]*$')
                    namespace:
                      description: "The ConfigMap's namespace. Default: the SecretSource's."
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits and '-', and start and end with a
                          letter or digit
                        rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    webhooks:
                      description: "The entries to fill, by name. Default: every entry that consents."
                      items:
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must have only lower-case letters, digits, '-' and '.', and each part between
                            dots must start and end with a letter or digit
                          rule: >-
                            self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      maxItems: 64
                      minItems: 1
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: key and namespace are only for a ConfigMap
                    rule: self.kind == 'ConfigMap' || !(has(self.key) || has(self.__namespace__))
                  - message: webhooks is only for a webhook configuration
                    rule: "!has(self.webhooks) || self.kind.endsWith('WebhookConfiguration')"
                maxItems: 64
                type: array
              deletionPolicy:
                description: >-
                  Retain (default) keeps the Secrets and the state when the SecretSource is
                  deleted; Delete does not.
                enum:
                - Retain
                - Delete
                type: string
              refreshInterval:
                description: "How often Vault and AWS are read again. Default: 5m."
                maxLength: 40
                minLength: 2
                type: string
                x-kubernetes-validations:
                - message: >-
                    a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                    s and ms in that order; months and years vary in length, so write 30d or 365d
                  rule: >-
                    self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
              restart:
                description: Workloads to roll out when a Secret that they use changes.
                items:
                  properties:
                    kind:
                      description: Deployment, StatefulSet, DaemonSet, or Rollout (of Argo Rollouts).
                      enum:
                      - Deployment
                      - StatefulSet
                      - DaemonSet
                      - Rollout
                      type: string
                    name:
                      description: The workload's name, in this namespace.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits, '-' and '.', and each part between
                          dots must start and end with a letter or digit
                        rule: >-
                          self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    secrets:
                      description: "The Secrets whose changes roll it out. Default: those that its pod template refers to."
                      items:
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            must have only lower-case letters, digits, '-' and '.', and each part between
                            dots must start and end with a letter or digit
                          rule: >-
                            self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      maxItems: 32
                      minItems: 1
                      type: array
                    selector:
                      description: "In place of kind and name: every workload in this namespace whose own labels match. {} matches all."
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values, for In and NotIn.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values, and Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 64
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present with these values.
                          maxProperties: 64
                          type: object
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: needs either kind and name, or selector
                    rule: has(self.kind) == has(self.name) && has(self.name) != has(self.selector)
                maxItems: 32
                type: array
              rotation:
                description: The pace of a change of root.
                properties:
                  overlap:
                    description: "How long an old root stays trusted after the switch. Default: 24h."
                    maxLength: 40
                    minLength: 2
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                        s and ms in that order; months and years vary in length, so write 30d or 365d
                      rule: >-
                        self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                  settle:
                    description: "How long every target trusts a new root before its certificates are published. Default: 2m."
                    maxLength: 40
                    minLength: 2
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                        s and ms in that order; months and years vary in length, so write 30d or 365d
                      rule: >-
                        self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                  verify:
                    description: "Keep an old root while a Pod behind a target still serves it. Default: true."
                    type: boolean
                type: object
              secrets:
                description: "The Secrets to publish. Default: one, named as the SecretSource, that includes every source that is not an issuer or only in an also."
                items:
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations to put on the Secret.
                      maxProperties: 64
                      type: object
                    data:
                      additionalProperties:
                        description: "One key: exactly one of from, template, value and pkcs12."
                        properties:
                          decode:
                            description: "Decodes the result: base64."
                            enum:
                            - base64
                            type: string
                          field:
                            description: The field to copy. It may be left out where the source has one main field.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          from:
                            description: The source to copy a field of.
                            maxLength: 40
                            type: string
                          optional:
                            description: Leaves the key out while the source does not have that field or value.
                            type: boolean
                          pkcs12:
                            description: A PKCS#12 keystore or truststore.
                            properties:
                              alias:
                                description: "The name of the keystore's entry. Default: that of the source."
                                maxLength: 253
                                minLength: 1
                                type: string
                              certificate:
                                description: The source whose tls.key and tls.crt go into a keystore.
                                maxLength: 40
                                type: string
                              password:
                                description: The password of the store, and of the key in it.
                                properties:
                                  field:
                                    description: Its field. It may be left out where the source has one main field.
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  from:
                                    description: The source that has the password.
                                    maxLength: 40
                                    type: string
                                  value:
                                    description: A fixed password that is not secret, such as changeit.
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: needs exactly one of from and value
                                  rule: has(self.from) != has(self.value)
                                - message: field needs from
                                  rule: "!has(self.field) || has(self.from)"
                              trust:
                                description: The sources whose roots go into a truststore.
                                items:
                                  maxLength: 40
                                  type: string
                                maxItems: 64
                                minItems: 1
                                type: array
                            required:
                            - password
                            type: object
                            x-kubernetes-validations:
                            - message: needs exactly one of certificate and trust
                              rule: has(self.certificate) != has(self.trust)
                            - message: alias needs certificate
                              rule: "!has(self.alias) || has(self.certificate)"
                          pointer:
                            description: A JSON Pointer to a nested value, such as /db/user, in place of field.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          template:
                            description: A Jinja template over the sources' fields.
                            maxLength: 16384
                            type: string
                          value:
                            description: A fixed value that is not secret.
                            maxLength: 65536
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: needs exactly one of from, template, value and pkcs12
                          rule: "(has(self.from) ? 1 : 0) + (has(self.template) ? 1 : 0) + (has(self.value) ? 1 : 0) + (has(self.pkcs12) ? 1 : 0) == 1"
                        - message: decode is not for pkcs12
                          rule: "!has(self.decode) || !has(self.pkcs12)"
                        - message: field needs from
                          rule: "!has(self.field) || has(self.from)"
                        - message: pointer needs from, and takes the place of field
                          rule: "!has(self.pointer) || (has(self.from) && !has(self.field))"
                        - message: optional needs from
                          rule: "!has(self.optional) || has(self.from)"
                      description: Single keys.
                      maxProperties: 256
                      type: object
                      x-kubernetes-validations:
                      - message: a key has only letters, digits, '-', '_' and '.'
                        rule: self.all(key, key.matches('^[-._a-zA-Z0-9]+$'))
                    dataFrom:
                      description: >-
                        As include, with options that choose and rename the keys. A key under data wins
                        over these.
                      items:
                        description: "A source's main fields as keys. The options apply in this order: pointer, only and except, rename, case, prefix."
                        properties:
                          case:
                            description: "Rewrites each name: upperSnake gives API_KEY for apiKey or api-key, and lowerSnake gives api_key."
                            enum:
                            - upperSnake
                            - lowerSnake
                            type: string
                          except:
                            description: Leaves these keys out.
                            items:
                              type: string
                            maxItems: 256
                            type: array
                          from:
                            description: The source to take the keys from.
                            maxLength: 40
                            type: string
                          only:
                            description: Takes only these keys, each of which must exist.
                            items:
                              type: string
                            maxItems: 256
                            minItems: 1
                            type: array
                          pointer:
                            description: >-
                              A JSON Pointer to a nested object, such as /stringData, whose keys are taken in
                              place of the source's.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          prefix:
                            description: Put before each name as it is written, such as DB_.
                            maxLength: 128
                            type: string
                          rename:
                            additionalProperties:
                              type: string
                            description: "New names for keys. They are final: case and prefix do not apply to them."
                            maxProperties: 256
                            type: object
                        required:
                        - from
                        type: object
                      maxItems: 64
                      type: array
                    include:
                      description: Sources whose main fields all become keys.
                      items:
                        maxLength: 40
                        type: string
                      maxItems: 64
                      type: array
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels to put on the Secret.
                      maxProperties: 64
                      type: object
                    merge:
                      description: Own only the named keys of somebody else's Secret, and wait for it to exist.
                      type: boolean
                    name:
                      description: "Default: the SecretSource's name."
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits, '-' and '.', and each part between
                          dots must start and end with a letter or digit
                        rule: >-
                          self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    type:
                      description: "Default: the built-in type that the keys imply, such as kubernetes.io/tls, else Opaque. An existing Secret keeps its type."
                      maxLength: 253
                      minLength: 1
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: needs include, dataFrom or data
                    rule: >-
                      (has(self.include) && size(self.include) > 0) || (has(self.dataFrom) &&
                      size(self.dataFrom) > 0) || (has(self.data) && size(self.data) > 0)
                  - message: type must not be a token type or the state's type
                    rule: "!has(self.type) || !(self.type in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token', 'secretsource.dev/state'])"
                  - message: name must not end with -secretsource-state
                    rule: "!has(self.name) || !self.name.endsWith('-secretsource-state')"
                maxItems: 32
                type: array
              sources:
                additionalProperties:
                  description: Where values come from. Exactly one kind is set.
                  properties:
                    awsParameter:
                      description: "Parameters in AWS Systems Manager. Field: value; with path, the relative names."
                      properties:
                        name:
                          description: The name or ARN of one parameter, with :version or :label if it is fixed.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        optional:
                          description: Gives no fields, in place of a fault, while no such parameter exists.
                          type: boolean
                        path:
                          description: A path such as /apps/web, for all parameters below it.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of name and path
                        rule: has(self.name) != has(self.path)
                    awsSecret:
                      description: >-
                        A secret in AWS Secrets Manager. Its fields are the keys of a JSON object, or
                        else value.
                      properties:
                        name:
                          description: The secret's name or ARN.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        optional:
                          description: >-
                            Gives no fields, in place of a fault, while the secret or its version does not
                            exist, or is scheduled for deletion.
                          type: boolean
                        versionId:
                          description: A fixed version.
                          maxLength: 64
                          minLength: 32
                          type: string
                        versionStage:
                          description: "The staging label of the version. Default: AWSCURRENT."
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: versionStage and versionId exclude each other
                        rule: "!(has(self.versionStage) && has(self.versionId))"
                    ca:
                      description: "A certificate authority. Fields: ca.crt, tls.crt, tls.key."
                      properties:
                        algorithm:
                          description: "Default: ECDSA-P256."
                          enum:
                          - ECDSA-P256
                          - ECDSA-P384
                          - Ed25519
                          - RSA-2048
                          - RSA-3072
                          - RSA-4096
                          type: string
                        commonName:
                          description: "The subject's common name. Default: made from the namespace and the source's name."
                          maxLength: 64
                          minLength: 1
                          type: string
                        dnsNames:
                          description: DNS names in the CA's own certificate.
                          items:
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                must be a DNS name such as web.example.com or *.example.com, with no scheme,
                                port or space, and at most 63 characters between dots
                              rule: self.matches(r'^([*][.])?([-\w\pL\pM]{1,63}([.]|$))+$')
                          maxItems: 100
                          type: array
                        duration:
                          description: "How long it is valid. Default: 3650d."
                          maxLength: 40
                          minLength: 2
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                              s and ms in that order; months and years vary in length, so write 30d or 365d
                            rule: >-
                              self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                        format:
                          description: PKCS8 (default) or PKCS1 (SEC1 for ECDSA).
                          enum:
                          - PKCS8
                          - PKCS1
                          - OpenSSH
                          type: string
                        issuer:
                          description: The source that signs it, which makes it an intermediate.
                          maxLength: 40
                          type: string
                        maxPathLength:
                          description: "How many intermediate CAs may follow it in a chain. With 0 it signs only leaves. Default: no limit."
                          format: int32
                          maximum: 8.0
                          minimum: 0.0
                          type: integer
                        organization:
                          description: The subject's organization.
                          maxLength: 64
                          minLength: 1
                          type: string
                        permittedDomains:
                          description: "Limits the DNS names in certificates below it to these domains and all under them. Default: no limit."
                          items:
                            maxLength: 253
                            minLength: 1
                            type: string
                          maxItems: 100
                          type: array
                        persist:
                          description: A KV v2 path that keeps the CA, so that it outlives the cluster.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        renewBefore:
                          description: "How long before its end it is rotated. Default: a third of its life."
                          maxLength: 40
                          minLength: 2
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                              s and ms in that order; months and years vary in length, so write 30d or 365d
                            rule: >-
                              self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                        subject:
                          description: "More of the subject: organizationalUnits, countries, provinces and localities."
                          properties:
                            countries:
                              description: The countries (C), as codes of two capital letters such as DE.
                              items:
                                maxLength: 2
                                minLength: 2
                                type: string
                              maxItems: 16
                              type: array
                            localities:
                              description: The localities (L).
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 16
                              type: array
                            organizationalUnits:
                              description: The organizational units (OU), in order.
                              items:
                                maxLength: 64
                                minLength: 1
                                type: string
                              maxItems: 16
                              type: array
                            provinces:
                              description: The states or provinces (ST).
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 16
                              type: array
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: format PKCS1 does not exist for algorithm Ed25519
                        rule: "!(has(self.format) && self.format == 'PKCS1' && has(self.algorithm) && self.algorithm == 'Ed25519')"
                      - message: format OpenSSH is only for a key source
                        rule: "!has(self.format) || self.format != 'OpenSSH'"
                    certificate:
                      description: "A leaf certificate. Fields: tls.crt, tls.key, ca.crt."
                      properties:
                        algorithm:
                          description: "Default: ECDSA-P256."
                          enum:
                          - ECDSA-P256
                          - ECDSA-P384
                          - Ed25519
                          - RSA-2048
                          - RSA-3072
                          - RSA-4096
                          type: string
                        commonName:
                          description: "The subject's common name. Default: a DNS name that fits in 64 characters."
                          maxLength: 64
                          minLength: 1
                          type: string
                        dnsNames:
                          description: DNS names. The first label may be a wildcard.
                          items:
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                must be a DNS name such as web.example.com or *.example.com, with no scheme,
                                port or space, and at most 63 characters between dots
                              rule: self.matches(r'^([*][.])?([-\w\pL\pM]{1,63}([.]|$))+$')
                          maxItems: 100
                          type: array
                        duration:
                          description: "How long it is valid. Default: 365d."
                          maxLength: 40
                          minLength: 2
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                              s and ms in that order; months and years vary in length, so write 30d or 365d
                            rule: >-
                              self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                        format:
                          description: PKCS8 (default) or PKCS1 (SEC1 for ECDSA).
                          enum:
                          - PKCS8
                          - PKCS1
                          - OpenSSH
                          type: string
                        ipAddresses:
                          description: IPv4 or IPv6 addresses.
                          items:
                            anyOf:
                            - format: ipv4
                            - format: ipv6
                            maxLength: 45
                            type: string
                            x-kubernetes-validations:
                            - message: must be an IP address without leading zeros
                              rule: "!self.matches('(^|:)0[0-9]+[.]|[.]0[0-9]|[^:.]{5}')"
                            - message: must be a plain IPv4 address, and not one that is mapped into IPv6
                              rule: "!self.matches('(?i)^[0:]*:ffff:([^:]+:[^:]+$|[^:]*[.])|^(0+:){5}ffff:')"
                          maxItems: 100
                          type: array
                        issuer:
                          description: "The source that signs it. Default: a private CA of its own."
                          maxLength: 40
                          type: string
                        organization:
                          description: The subject's organization.
                          maxLength: 64
                          minLength: 1
                          type: string
                        renewBefore:
                          description: "How long before its end it is renewed. Default: a third of its life."
                          maxLength: 40
                          minLength: 2
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                              s and ms in that order; months and years vary in length, so write 30d or 365d
                            rule: >-
                              self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                        services:
                          description: Services in this namespace. Each stands for its four cluster DNS names.
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                must have only lower-case letters, digits and '-', and start and end with a
                                letter or digit
                              rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          maxItems: 100
                          type: array
                        subject:
                          description: "More of the subject: organizationalUnits, countries, provinces and localities."
                          properties:
                            countries:
                              description: The countries (C), as codes of two capital letters such as DE.
                              items:
                                maxLength: 2
                                minLength: 2
                                type: string
                              maxItems: 16
                              type: array
                            localities:
                              description: The localities (L).
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 16
                              type: array
                            organizationalUnits:
                              description: The organizational units (OU), in order.
                              items:
                                maxLength: 64
                                minLength: 1
                                type: string
                              maxItems: 16
                              type: array
                            provinces:
                              description: The states or provinces (ST).
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 16
                              type: array
                          type: object
                        uris:
                          description: URIs, such as SPIFFE ids.
                          items:
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: must be a URI with a scheme, such as spiffe://example.com/web
                              rule: self.matches(r'^\pL[^/]*:.')
                            - message: must have no space and only ASCII; write other characters as %XX
                              rule: self.matches(r'^[!-~]+$')
                          maxItems: 100
                          type: array
                        usages:
                          description: "server, client or both. Default: [server]."
                          items:
                            enum:
                            - server
                            - client
                            type: string
                          maxItems: 2
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: format PKCS1 does not exist for algorithm Ed25519
                        rule: "!(has(self.format) && self.format == 'PKCS1' && has(self.algorithm) && self.algorithm == 'Ed25519')"
                      - message: format OpenSSH is only for a key source
                        rule: "!has(self.format) || self.format != 'OpenSSH'"
                      - message: needs one of services, dnsNames, ipAddresses, uris or commonName
                        rule: >-
                          has(self.commonName) || (has(self.services) && size(self.services) > 0) ||
                          (has(self.dnsNames) && size(self.dnsNames) > 0) || (has(self.ipAddresses) &&
                          size(self.ipAddresses) > 0) || (has(self.uris) && size(self.uris) > 0)
                    clusterIssuer:
                      description: "The issuer of a ClusterSecretSource, as the issuer of certificates whose keys are made here. Field: ca.crt."
                      properties:
                        name:
                          description: The name of a ClusterSecretSource that has an issuer and selects this namespace.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must have only lower-case letters, digits, '-' and '.', and each part between
                              dots must start and end with a letter or digit
                            rule: >-
                              self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      required:
                      - name
                      type: object
                    configMap:
                      description: >-
                        A ConfigMap. Its fields are its keys. As a bundle, it is every certificate in
                        them.
                      properties:
                        name:
                          description: The name of the ConfigMap.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must have only lower-case letters, digits, '-' and '.', and each part between
                              dots must start and end with a letter or digit
                            rule: >-
                              self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                        namespace:
                          description: "Default: the SecretSource's. A ConfigMap elsewhere must consent with secretsource.dev/allow."
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must have only lower-case letters, digits and '-', and start and end with a
                              letter or digit
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        optional:
                          description: Gives no fields, in place of a fault, while the ConfigMap does not exist.
                          type: boolean
                      required:
                      - name
                      type: object
                    key:
                      description: "A key pair, generated once. Fields: private, public."
                      properties:
                        algorithm:
                          description: "Default: ECDSA-P256."
                          enum:
                          - ECDSA-P256
                          - ECDSA-P384
                          - Ed25519
                          - RSA-2048
                          - RSA-3072
                          - RSA-4096
                          type: string
                        format:
                          description: PKCS8 (default), PKCS1 (SEC1 for ECDSA) or OpenSSH.
                          enum:
                          - PKCS8
                          - PKCS1
                          - OpenSSH
                          type: string
                        persist:
                          description: A KV v2 path that keeps the pair, so that it outlives the cluster.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        rotateEvery:
                          description: "Makes a new pair when the present one is this old, such as 30d. Default: never."
                          maxLength: 40
                          minLength: 2
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                              s and ms in that order; months and years vary in length, so write 30d or 365d
                            rule: >-
                              self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                      type: object
                      x-kubernetes-validations:
                      - message: format PKCS1 does not exist for algorithm Ed25519
                        rule: "!(has(self.format) && self.format == 'PKCS1' && has(self.algorithm) && self.algorithm == 'Ed25519')"
                    password:
                      description: "A random value, generated once. Fields: value, previous."
                      properties:
                        alphabet:
                          description: "The characters to draw from: alphanumeric (default), hex or printable."
                          enum:
                          - alphanumeric
                          - hex
                          - printable
                          type: string
                        bytes:
                          description: How many random bytes, in place of length.
                          format: int32
                          maximum: 4096.0
                          minimum: 1.0
                          type: integer
                        characters:
                          description: The characters to draw from, spelled out.
                          maxLength: 256
                          minLength: 2
                          type: string
                        encoding:
                          description: "How the bytes are written: base64 (default), hex, raw, or uuid for a version 4 UUID, which needs 16 bytes."
                          enum:
                          - base64
                          - hex
                          - raw
                          - uuid
                          type: string
                        length:
                          description: "How many characters. Default: 32."
                          format: int32
                          maximum: 4096.0
                          minimum: 1.0
                          type: integer
                        persist:
                          description: A KV v2 path that keeps the value, so that it outlives the cluster.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        rotateEvery:
                          description: "Makes a new value when the present one is this old, such as 30d. Default: never."
                          maxLength: 40
                          minLength: 2
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                              s and ms in that order; months and years vary in length, so write 30d or 365d
                            rule: >-
                              self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                      type: object
                      x-kubernetes-validations:
                      - message: alphabet and characters exclude each other
                        rule: "!(has(self.alphabet) && has(self.characters))"
                      - message: bytes excludes length, alphabet and characters
                        rule: "!has(self.bytes) || !(has(self.length) || has(self.alphabet) || has(self.characters))"
                      - message: encoding needs bytes
                        rule: "!has(self.encoding) || has(self.bytes)"
                      - message: "encoding uuid needs bytes: 16"
                        rule: "!has(self.encoding) || self.encoding != 'uuid' || (has(self.bytes) && self.bytes == 16)"
                    publicRoots:
                      additionalProperties: false
                      description: "The roots that the system of the controller's Pod trusts. Field: ca.crt."
                      type: object
                    secret:
                      description: Another Secret. Its fields are its keys.
                      properties:
                        name:
                          description: The name of the Secret.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must have only lower-case letters, digits, '-' and '.', and each part between
                              dots must start and end with a letter or digit
                            rule: >-
                              self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                        namespace:
                          description: "Default: the SecretSource's. A Secret elsewhere must consent with secretsource.dev/allow."
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must have only lower-case letters, digits and '-', and start and end with a
                              letter or digit
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        optional:
                          description: Gives no fields, in place of a fault, while the Secret does not exist.
                          type: boolean
                      required:
                      - name
                      type: object
                    sops:
                      description: >-
                        A file that SOPS has encrypted. Its fields are its top-level keys; that of a
                        binary file is data.
                      properties:
                        ageKey:
                          description: "The Secret whose keys hold age identities. Default: sops-age in this namespace."
                          properties:
                            name:
                              description: "The name of the Secret. Default: sops-age."
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  must have only lower-case letters, digits, '-' and '.', and each part between
                                  dots must start and end with a letter or digit
                                rule: >-
                                  self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                            namespace:
                              description: "Default: the SecretSource's. A Secret elsewhere must consent with secretsource.dev/allow-decrypt."
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  must have only lower-case letters, digits and '-', and start and end with a
                                  letter or digit
                                rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          type: object
                        configMap:
                          description: The ConfigMap in this namespace that holds the file.
                          properties:
                            key:
                              description: The key that holds the file.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        format:
                          description: "yaml, json, dotenv, ini or binary. Default: what the file looks like."
                          enum:
                          - yaml
                          - json
                          - dotenv
                          - ini
                          - binary
                          type: string
                        optional:
                          description: >-
                            Gives no fields, in place of a fault, while the ConfigMap or Secret with the
                            file, or its key, does not exist.
                          type: boolean
                        secret:
                          description: The Secret in this namespace that holds the file.
                          properties:
                            key:
                              description: The key that holds the file.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        text:
                          description: The file itself, exactly as sops wrote it.
                          maxLength: 262144
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of text, configMap and secret
                        rule: "(has(self.text) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.secret) ? 1 : 0) == 1"
                    vault:
                      description: A secret in a Vault KV engine, version 1 or 2. Its fields are its keys.
                      properties:
                        optional:
                          description: >-
                            Gives no fields, in place of a fault, while the secret does not exist or is
                            deleted.
                          type: boolean
                        path:
                          description: The path as `vault kv get` takes it, such as secret/apps/db.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        version:
                          description: "A fixed KV v2 version. Default: the newest."
                          format: int32
                          minimum: 1.0
                          type: integer
                      required:
                      - path
                      type: object
                    vaultFolder:
                      description: >-
                        Every secret below a path of a Vault KV engine. Its fields are <relative
                        path>/<key>.
                      properties:
                        optional:
                          description: Gives no fields, in place of a fault, while the folder holds no secret.
                          type: boolean
                        path:
                          description: The path as `vault kv list` takes it, such as secret/apps.
                          maxLength: 1024
                          minLength: 1
                          type: string
                      required:
                      - path
                      type: object
                    vaultLease:
                      description: Leased credentials from a Vault secrets engine, renewed and replaced in time.
                      properties:
                        parameters:
                          description: Sent as the JSON body, which makes the request a POST.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        path:
                          description: The path that issues credentials, such as database/creds/app.
                          maxLength: 1024
                          minLength: 1
                          type: string
                      required:
                      - path
                      type: object
                    vaultPki:
                      description: >-
                        A Vault PKI role, as the issuer of certificates whose keys are made in the
                        cluster.
                      properties:
                        mount:
                          description: Where the PKI engine is mounted.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        role:
                          description: The role that signs.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - mount
                      - role
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: >-
                      needs exactly one of awsParameter, awsSecret, ca, certificate, clusterIssuer,
                      configMap, key, password, publicRoots, secret, sops, vault, vaultFolder,
                      vaultLease, vaultPki
                    rule: "(has(self.awsParameter) ? 1 : 0) + (has(self.awsSecret) ? 1 : 0) + (has(self.ca) ? 1 : 0) + (has(self.certificate) ? 1 : 0) + (has(self.clusterIssuer) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.key) ? 1 : 0) + (has(self.password) ? 1 : 0) + (has(self.publicRoots) ? 1 : 0) + (has(self.secret) ? 1 : 0) + (has(self.sops) ? 1 : 0) + (has(self.vault) ? 1 : 0) + (has(self.vaultFolder) ? 1 : 0) + (has(self.vaultLease) ? 1 : 0) + (has(self.vaultPki) ? 1 : 0) == 1"
                description: Where values come from, by name.
                maxProperties: 64
                minProperties: 1
                type: object
                x-kubernetes-validations:
                - message: >-
                    a source's name is up to 40 letters, digits and underscores, starts with a
                    letter and does not end with an underscore
                  rule: self.all(name, name.matches('^[A-Za-z]([A-Za-z0-9_]{0,38}[A-Za-z0-9])?$'))
              suspend:
                description: Stops all reads and writes, except of the status.
                type: boolean
              vaultAuth:
                description: How to reach and log in to Vault.
                properties:
                  connection:
                    description: "The VaultConnection to use. Default: default."
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must have only lower-case letters, digits, '-' and '.', and each part between
                        dots must start and end with a letter or digit
                      rule: >-
                        self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  role:
                    description: "The Vault role, for kubernetes and jwt logins. Default: the connection's."
                    maxLength: 253
                    minLength: 1
                    type: string
                  serviceAccount:
                    description: "The ServiceAccount in this namespace to log in as, for kubernetes and jwt logins. Default: the connection's."
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must have only lower-case letters, digits, '-' and '.', and each part between
                        dots must start and end with a letter or digit
                      rule: >-
                        self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                type: object
            required:
            - sources
            type: object
            x-kubernetes-validations:
            - fieldPath: .sources
              message: >-
                certificate.issuer must name a source of kind ca, vaultPki, clusterIssuer,
                vault, awsSecret, awsParameter, sops, secret
              rule: >-
                self.sources.all(n, !has(self.sources[n].certificate) ||
                !has(self.sources[n].certificate.issuer) || (self.sources[n].certificate.issuer in self.sources &&
                (has(self.sources[self.sources[n].certificate.issuer].ca) ||
                has(self.sources[self.sources[n].certificate.issuer].vaultPki) ||
                has(self.sources[self.sources[n].certificate.issuer].clusterIssuer) ||
                has(self.sources[self.sources[n].certificate.issuer].vault) || has(self.sources[self.sources[n].certificate.issuer].awsSecret) ||
                has(self.sources[self.sources[n].certificate.issuer].awsParameter) ||
                has(self.sources[self.sources[n].certificate.issuer].sops) ||
                has(self.sources[self.sources[n].certificate.issuer].secret))))
            - fieldPath: .sources
              message: >-
                ca.issuer must name a source of kind ca, vault, awsSecret, awsParameter, sops,
                secret
              rule: >-
                self.sources.all(n, !has(self.sources[n].ca) || !has(self.sources[n].ca.issuer)
                || (self.sources[n].ca.issuer in self.sources &&
                (has(self.sources[self.sources[n].ca.issuer].ca) || has(self.sources[self.sources[n].ca.issuer].vault) ||
                has(self.sources[self.sources[n].ca.issuer].awsSecret) ||
                has(self.sources[self.sources[n].ca.issuer].awsParameter) || has(self.sources[self.sources[n].ca.issuer].sops)
                || has(self.sources[self.sources[n].ca.issuer].secret))))
            - fieldPath: .secrets
              message: include must name sources
              rule: "!has(self.secrets) || self.secrets.all(s, !has(s.include) || s.include.all(n, n in self.sources))"
            - fieldPath: .secrets
              message: dataFrom must name sources
              rule: "!has(self.secrets) || self.secrets.all(s, !has(s.dataFrom) || s.dataFrom.all(d, d.from in self.sources))"
            - fieldPath: .secrets
              message: from must name a source
              rule: "!has(self.secrets) || self.secrets.all(s, !has(s.data) || s.data.all(k, !has(s.data[k].from) || s.data[k].from in self.sources))"
            - fieldPath: .secrets
              message: each Secret needs a name of its own
              rule: "!has(self.secrets) || self.secrets.all(a, self.secrets.exists_one(b, has(a.name) ? has(b.name) && a.name == b.name : !has(b.name)))"
            - fieldPath: .caBundles
              message: from must name a source that has a ca.crt
              rule: "!has(self.caBundles) || self.caBundles.all(t, !has(t.from) || (t.from in self.sources && !has(self.sources[t.from].password) && !has(self.sources[t.from].key)))"
            - fieldPath: .refreshInterval
              message: must be at least 1s
              rule: "!has(self.refreshInterval) || self.refreshInterval.matches('[1-9]')"
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw and did.
            properties:
              certificates:
                description: One entry for each CA and certificate.
                items:
                  properties:
                    notAfter:
                      description: >-
                        When it expires. If a Secret still holds an earlier certificate, when that one
                        does.
                      format: date-time
                      type: string
                    renewalTime:
                      description: >-
                        When it is renewed. Absent when its issuer must change first, a Secret lacks
                        the newest one, or it is not ours to renew.
                      format: date-time
                      type: string
                    source:
                      description: The source's name.
                      type: string
                  required:
                  - notAfter
                  - source
                  type: object
                type: array
              conditions:
                description: Ready, Degraded and Stalled.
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
              leases:
                description: One entry for each vaultLease whose credentials end.
                items:
                  properties:
                    notAfter:
                      description: When the published credentials end, unless they are renewed.
                      format: date-time
                      type: string
                    source:
                      description: The source's name.
                      type: string
                  required:
                  - notAfter
                  - source
                  type: object
                type: array
              notAfter:
                description: When the first certificate expires.
                format: date-time
                type: string
              observedGeneration:
                default: -1
                description: >-
                  The generation that this status describes; -1 until the controller has seen the
                  object.
                format: int64
                type: integer
              phase:
                description: The earliest step that any rotation is in.
                enum:
                - Idle
                - Overlapping
                - Trusting
                type: string
              requests:
                description: What became of each request annotation.
                items:
                  properties:
                    message:
                      description: Why it was ignored or refused.
                      type: string
                    name:
                      description: "The annotation without its prefix: rotate, rotate.<source>, revoke, cancel, undo.<source> or refresh."
                      type: string
                    outcome:
                      description: Accepted, Ignored (there is nothing to do) or Refused.
                      enum:
                      - Accepted
                      - Ignored
                      - Refused
                      type: string
                    value:
                      description: The annotation's value, cut to 253 characters.
                      type: string
                  required:
                  - name
                  - outcome
                  - value
                  type: object
                type: array
              rotations:
                description: One entry for each source that can be rotated.
                items:
                  properties:
                    lastHandled:
                      description: The value of the last request that this source took up.
                      type: string
                    lastRetirement:
                      description: "How the last retirement of a root was checked: verified, or unverified with the reason."
                      type: string
                    phase:
                      description: >-
                        Idle, Trusting (a new root is being introduced) or Overlapping (an old one is
                        still trusted).
                      enum:
                      - Idle
                      - Overlapping
                      - Trusting
                      type: string
                    source:
                      description: The source's name.
                      type: string
                    waitingFor:
                      description: What the next step waits for. Absent when there is nothing left to do.
                      type: string
                  required:
                  - phase
                  - source
                  type: object
                type: array
              secrets:
                description: One entry for each Secret.
                items:
                  properties:
                    changedAt:
                      description: >-
                        When its data last changed. Absent until it has changed after its first
                        publication.
                      format: date-time
                      type: string
                    changedKeys:
                      description: The first 32 of the keys that were added, changed or removed then.
                      items:
                        type: string
                      type: array
                    message:
                      description: Why it is not published.
                      type: string
                    name:
                      description: The Secret's name.
                      type: string
                    state:
                      description: Published; Stale (ours, but not as the spec says); or Unpublished.
                      enum:
                      - Published
                      - Stale
                      - Unpublished
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              sources:
                description: One entry for each source.
                items:
                  properties:
                    changedAt:
                      description: When its value last changed, if that is known.
                      format: date-time
                      type: string
                    kind:
                      description: Its kind, as the spec spells it.
                      type: string
                    name:
                      description: The source's name.
                      type: string
                    rotationTime:
                      description: When rotateEvery gives it a new value.
                      format: date-time
                      type: string
                    version:
                      description: The version that was last read, if its store has versions.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              targets:
                description: One entry for each of caBundles.
                items:
                  properties:
                    also:
                      description: The sources whose roots it gets too.
                      items:
                        type: string
                      type: array
                    entries:
                      description: The webhook entries or ConfigMap key that hold the bundle.
                      items:
                        type: string
                      type: array
                    kind:
                      description: The kind of the target.
                      enum:
                      - MutatingWebhookConfiguration
                      - ValidatingWebhookConfiguration
                      - CustomResourceDefinition
                      - APIService
                      - ConfigMap
                      type: string
                    message:
                      description: What is wrong, and what to do about it.
                      type: string
                    name:
                      description: The name of the target.
                      type: string
                    namespace:
                      description: The ConfigMap's namespace.
                      type: string
                    source:
                      description: The source whose ca.crt it gets.
                      type: string
                    state:
                      description: >-
                        Synced, Pending, Missing, Refused (no consent), Conflict (another owner) or
                        Failed (the write was refused).
                      enum:
                      - Synced
                      - Pending
                      - Missing
                      - Refused
                      - Conflict
                      - Failed
                      type: string
                  required:
                  - kind
                  - name
                  - source
                  - state
                  type: object
                type: array
              votes:
                description: >-
                  Keyed digests that tell a cluster issuer which steps of its rotation this
                  member is ready for.
                items:
                  type: string
                type: array
              workloads:
                description: One entry for each workload of restart that no change would roll out.
                items:
                  properties:
                    kind:
                      description: The kind of the workload.
                      enum:
                      - Deployment
                      - StatefulSet
                      - DaemonSet
                      - Rollout
                      type: string
                    message:
                      description: What is wrong, and what to do about it.
                      type: string
                    name:
                      description: The name of the workload.
                      type: string
                    state:
                      description: Missing, or Unrelated (it uses none of the Secrets).
                      enum:
                      - Missing
                      - Unrelated
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - state
                  type: object
                type: array
            type: object
        required:
        - spec
        title: SecretSource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
