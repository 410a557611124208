---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustersecretsources.secretsource.dev
spec:
  group: secretsource.dev
  names:
    kind: ClusterSecretSource
    plural: clustersecretsources
    shortNames:
    - cssrc
    singular: clustersecretsource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.namespaces.selected
      name: Selected
      type: integer
    - jsonPath: .status.namespaces.synced
      name: Synced
      type: integer
    - jsonPath: .status.namespaces.failed
      name: Failed
      type: integer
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
          A ClusterSecretSource does the work of a SecretSource for many namespaces. The
          controller keeps copies of its Secrets and root certificates in each selected
          namespace. It can also sign certificates for those namespaces with one shared CA.
        properties:
          spec:
            description: >-
              The sources of the values, the Secrets to make from them, and the objects that
              must trust their certificates.
            properties:
              adopt:
                description: >-
                  Whether the controller takes over a Secret that already exists, and keeps its
                  values instead of generating new ones. Never (the default) refuses such a Secret,
                  IfPresent takes it over, and IfEqual takes it over only if none of its keys would
                  change. Required also takes it over, and waits for a missing Secret instead of
                  creating it.
                enum:
                - Never
                - IfPresent
                - IfEqual
                - Required
                type: string
              awsAuth:
                description: >-
                  Which AwsConnection to use. By default, the controller uses the connection
                  named default.
                properties:
                  connection:
                    description: "The name of the AwsConnection to use. Default: the connection named default."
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
                description: "The objects in which the controller keeps the trusted root certificates up to date, such as a webhook configuration. These objects are called targets. Default: none."
                items:
                  properties:
                    also:
                      description: "More sources whose root certificates the controller adds to the target. A change in one of them reaches the target at once, without the steps of a rotation. Default: none."
                      items:
                        maxLength: 40
                        type: string
                      maxItems: 64
                      type: array
                    from:
                      description: >-
                        The source whose ca.crt the controller writes into the target. It is optional
                        if the SecretSource has only one root CA.
                      maxLength: 40
                      type: string
                    key:
                      description: "The key to write in a ConfigMap target. Default: ca.crt."
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must have only letters, digits, '-', '_' and '.'
                        rule: self.matches(r'^[-._a-zA-Z0-9]+$')
                    kind:
                      description: The kind of the object into which the controller writes the root certificates.
                      enum:
                      - MutatingWebhookConfiguration
                      - ValidatingWebhookConfiguration
                      - CustomResourceDefinition
                      - APIService
                      - ConfigMap
                      type: string
                    name:
                      description: The name of the object into which the controller writes the root certificates.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits, '-' and '.', and start with a letter
                          or digit
                        rule: self.matches(r'^[a-z0-9][-a-z0-9.]*$')
                    namespace:
                      description: >-
                        The namespace of a ConfigMap target. By default, every selected namespace gets
                        a copy.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits and '-', and start and end with a
                          letter or digit
                        rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    webhooks:
                      description: >-
                        The names of the webhooks whose caBundle the controller writes. By default, it
                        writes each webhook whose Service is in this namespace, or that the target's
                        secretsource.dev/allow annotation allows.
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
                  What happens to the Secrets when you delete this object. Retain (the default)
                  keeps them, and keeps the state Secret that stores the generated values. Delete
                  removes both.
                enum:
                - Retain
                - Delete
                type: string
              home:
                description: >-
                  The home namespace, where the controller keeps the state Secret and by default
                  finds the Secrets and ConfigMaps that sources read. The controller logs in to
                  Vault and AWS as this namespace. You cannot change it later.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: >-
                    cannot be changed, because the state Secret is in that namespace; to read from
                    elsewhere, change the source under the same name
                  rule: self == oldSelf
                - message: >-
                    must have only lower-case letters, digits and '-', and start and end with a
                    letter or digit
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              issuer:
                description: >-
                  Lets SecretSources in the selected namespaces get their certificates signed by
                  one of the sources. By default, a ClusterSecretSource signs nothing for them.
                properties:
                  commonNames:
                    description: "The common names that a namespace may ask for, in addition to its DNS names. {namespace} stands for the namespace's name, and `*` matches any text. Default: none."
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  countries:
                    description: "The countries that a namespace may ask for. The patterns work as in organizations. Default: none."
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  dnsNames:
                    description: >-
                      The DNS names that a namespace may ask for, in addition to those of its own
                      Services. {namespace} stands for the namespace's name. A first label of `*` matches
                      one or more labels, and any other `*` matches within one label.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  from:
                    description: >-
                      The name of the source that signs the certificates. It must be a ca, a
                      vaultPki, or a source that reads a CA's tls.crt and tls.key from elsewhere. You cannot
                      change this name later.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        cannot be changed; to move to another CA, change the source under the same
                        name, which rotates to it safely
                      rule: self == oldSelf
                  ipAddresses:
                    description: "The ranges of IP addresses that a namespace may ask for, such as 10.0.0.0/8. Default: none."
                    items:
                      maxLength: 49
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  localities:
                    description: "The localities that a namespace may ask for. The patterns work as in organizations. Default: none."
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  maxDuration:
                    description: "The longest time for which a certificate may be valid. A SecretSource that asks for more gets this duration. Default: 365d."
                    maxLength: 40
                    minLength: 2
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                        s and ms in that order; months and years vary in length, so write 30d or 365d
                      rule: >-
                        self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                  organizationalUnits:
                    description: "The organizational units that a namespace may ask for. The patterns work as in organizations. Default: none."
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  organizations:
                    description: "The organizations that a namespace may ask for. {namespace} stands for the namespace's name, and `*` matches any text. Default: none."
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  provinces:
                    description: "The states or provinces that a namespace may ask for. The patterns work as in organizations. Default: none."
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                  uris:
                    description: >-
                      The URIs that a namespace may ask for; by default, none. {namespace} stands for
                      the namespace's name. A last segment of `*` matches one or more path segments,
                      and any other `*` matches within one segment.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                required:
                - from
                type: object
              namespaces:
                description: >-
                  Selects the namespaces that get copies and may use the issuer. A namespace must
                  match both names and selector. Write {} to select all namespaces.
                properties:
                  names:
                    description: >-
                      A namespace must match one of these names, in which `*` matches any text. By
                      default, any name matches.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a namespace's name, in which * is a wildcard
                        rule: self.matches(r'^[a-z0-9*]([-a-z0-9*]*[a-z0-9*])?$')
                    maxItems: 256
                    type: array
                    x-kubernetes-validations:
                    - message: must not be empty; leave it out to select namespaces of any name
                      rule: size(self) > 0
                  selector:
                    description: A label selector that a namespace must match. By default, any labels match.
                    properties:
                      matchExpressions:
                        description: An object matches only if its labels meet all of these requirements.
                        items:
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: "How to test the label: In, NotIn, Exists or DoesNotExist."
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values to compare the label with. Set them only for In and NotIn.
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
                        description: An object matches only if it has all of these labels, with these values.
                        maxProperties: 64
                        type: object
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              refreshInterval:
                description: "How often the controller reads values from Vault and AWS again. Default: 5m."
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
                description: "The workloads that the controller restarts when a Secret that they use changes. Default: none."
                items:
                  properties:
                    kind:
                      description: "The kind of the workload: Deployment, StatefulSet, DaemonSet, or Rollout (from Argo Rollouts). Set either kind and name, or selector."
                      enum:
                      - Deployment
                      - StatefulSet
                      - DaemonSet
                      - Rollout
                      type: string
                    name:
                      description: The name of the workload, which must be in this namespace.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits, '-' and '.', and each part between
                          dots must start and end with a letter or digit
                        rule: >-
                          self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    secrets:
                      description: "The controller restarts the workload when one of these Secrets changes. Default: those of this object's Secrets that the workload's pod template refers to."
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
                      description: >-
                        Selects workloads in this namespace by their own labels, not by those of their
                        Pods. Use it instead of kind and name. Write {} to select all workloads.
                      properties:
                        matchExpressions:
                          description: An object matches only if its labels meet all of these requirements.
                          items:
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: "How to test the label: In, NotIn, Exists or DoesNotExist."
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values to compare the label with. Set them only for In and NotIn.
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
                          description: An object matches only if it has all of these labels, with these values.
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
                description: >-
                  How long the controller waits between the steps of replacing a CA, and what it
                  checks first.
                properties:
                  overlap:
                    description: "How long the old root stays trusted after the new certificates are published. This gives servers time to load them. Default: 24h."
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
                    description: "How long the controller waits after every target trusts a new root, before it publishes certificates from that root. This gives clients time to load the root. Default: 2m."
                    maxLength: 40
                    minLength: 2
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        a duration is written like 90s, 1h30m, 1.5h or 90d, with the units w, d, h, m,
                        s and ms in that order; months and years vary in length, so write 30d or 365d
                      rule: >-
                        self.matches(r'^([0-9]{1,9}([.][0-9]{1,9})?w)?([0-9]{1,9}([.][0-9]{1,9})?d)?([0-9]{1,9}([.][0-9]{1,9})?h)?([0-9]{1,9}([.][0-9]{1,9})?m)?([0-9]{1,9}([.][0-9]{1,9})?s)?([0-9]{1,9}([.][0-9]{1,9})?ms)?$')
                  skip:
                    description: "The exact names of the namespaces that a rotation does not wait for. Default: none."
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits and '-', and start and end with a
                          letter or digit
                        rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    maxItems: 256
                    type: array
                  verify:
                    description: "If true, the controller keeps an old root trusted while a Pod behind a target still serves a certificate from it. Default: true."
                    type: boolean
                type: object
              secrets:
                description: "The Secrets that the controller copies to every selected namespace. Default: none."
                items:
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: "The annotations that the controller puts on the Secret. Default: none."
                      maxProperties: 64
                      type: object
                    data:
                      additionalProperties:
                        description: >-
                          Where the value of one key comes from. Set exactly one of from, template, value
                          and pkcs12.
                        properties:
                          decode:
                            description: >-
                              Set this to base64 to decode the value before it goes into the Secret. By
                              default, nothing is decoded.
                            enum:
                            - base64
                            type: string
                          field:
                            description: >-
                              The field of the source to copy. It is optional if the source has only one main
                              field, as a password does.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          from:
                            description: The name of the source to copy the value from.
                            maxLength: 40
                            type: string
                          optional:
                            description: "If true, the controller leaves the key out while the source lacks the field or nested value, instead of reporting an error. Default: false."
                            type: boolean
                          pkcs12:
                            description: Makes the value a PKCS#12 keystore or truststore, as Java programs use.
                            properties:
                              alias:
                                description: "The name of the entry in the keystore. Default: the source's name."
                                maxLength: 253
                                minLength: 1
                                type: string
                              certificate:
                                description: >-
                                  Makes a keystore from the tls.key and tls.crt of this source. Set either
                                  certificate or trust.
                                maxLength: 40
                                type: string
                              password:
                                description: >-
                                  The password that protects the store and the private key in it. Set either from
                                  or value.
                                properties:
                                  field:
                                    description: >-
                                      The field of the source that holds the password. It is optional if the source
                                      has only one main field, as a password does.
                                    maxLength: 1024
                                    minLength: 1
                                    type: string
                                  from:
                                    description: The name of the source that holds the password.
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
                                - message: field can be set only together with from
                                  rule: "!has(self.field) || has(self.from)"
                              trust:
                                description: >-
                                  Makes a truststore from the root certificates of these sources. Set either
                                  certificate or trust.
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
                            - message: alias can be set only together with certificate
                              rule: "!has(self.alias) || has(self.certificate)"
                          pointer:
                            description: >-
                              A JSON Pointer to a nested value in the source, such as /db/user. Use it
                              instead of field.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          template:
                            description: >-
                              A Jinja template that makes the value from the fields of sources. In the
                              template, db.user is the field user of the source db.
                            maxLength: 16384
                            type: string
                          value:
                            description: >-
                              A fixed value. Do not put a secret here, because anyone who can read this
                              object can see it.
                            maxLength: 65536
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: needs exactly one of from, template, value and pkcs12
                          rule: "(has(self.from) ? 1 : 0) + (has(self.template) ? 1 : 0) + (has(self.value) ? 1 : 0) + (has(self.pkcs12) ? 1 : 0) == 1"
                        - message: decode cannot be used with pkcs12
                          rule: "!has(self.decode) || !has(self.pkcs12)"
                        - message: field can be set only together with from
                          rule: "!has(self.field) || has(self.from)"
                        - message: pointer can be set only together with from, and not with field
                          rule: "!has(self.pointer) || (has(self.from) && !has(self.field))"
                        - message: optional can be set only together with from
                          rule: "!has(self.optional) || has(self.from)"
                      description: Single keys of the Secret, each with where its value comes from.
                      maxProperties: 256
                      type: object
                      x-kubernetes-validations:
                      - message: a key may have only letters, digits, '-', '_' and '.'
                        rule: self.all(key, key.matches('^[-._a-zA-Z0-9]+$'))
                    dataFrom:
                      description: >-
                        Includes sources as include does, and lets you choose and rename their keys. If
                        data has a key of the same name, the key in data wins.
                      items:
                        description: "One source whose values become keys of the Secret. The options apply in this order: pointer, only and except, rename, case, prefix."
                        properties:
                          case:
                            description: >-
                              Changes the case of each key's name. From apiKey or api-key, upperSnake makes
                              API_KEY and lowerSnake makes api_key. By default, names stay as they are.
                            enum:
                            - upperSnake
                            - lowerSnake
                            type: string
                          except:
                            description: "The keys to leave out. Default: none."
                            items:
                              type: string
                            maxItems: 256
                            type: array
                          from:
                            description: The name of the source to take the keys from.
                            maxLength: 40
                            type: string
                          only:
                            description: "The keys to take. Each of them must exist. Default: all keys."
                            items:
                              type: string
                            maxItems: 256
                            minItems: 1
                            type: array
                          pointer:
                            description: >-
                              A JSON Pointer to a nested object in the source, such as /stringData. The
                              controller then takes the keys of that object. By default, it takes the source's own
                              keys.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          prefix:
                            description: "Text to put before each key's name, such as DB_. The option case does not change the prefix. Default: none."
                            maxLength: 128
                            type: string
                          rename:
                            additionalProperties:
                              type: string
                            description: >-
                              Maps the name of a key in the source to its name in the Secret. The options
                              case and prefix do not apply to a renamed key.
                            maxProperties: 256
                            type: object
                        required:
                        - from
                        type: object
                      maxItems: 64
                      type: array
                    include:
                      description: >-
                        The names of sources whose values become keys of the Secret. For example, a
                        certificate gives tls.crt, tls.key and ca.crt, but a ca gives only ca.crt. A
                        password gives one key, which has the source's name.
                      items:
                        maxLength: 40
                        type: string
                      maxItems: 64
                      type: array
                    labels:
                      additionalProperties:
                        type: string
                      description: "The labels that the controller puts on the Secret. Default: none."
                      maxProperties: 64
                      type: object
                    merge:
                      description: "If true, the controller writes only these keys into a Secret that belongs to something else. It waits for that Secret to exist, and never creates or deletes it. Default: false."
                      type: boolean
                    name:
                      description: "The name of the Secret. Default: the SecretSource's name."
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          must have only lower-case letters, digits, '-' and '.', and each part between
                          dots must start and end with a letter or digit
                        rule: >-
                          self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    type:
                      description: >-
                        The type of the Secret. By default, it is the built-in type that fits the keys,
                        such as kubernetes.io/tls, or Opaque if none fits. A Secret that already exists
                        keeps its type.
                      maxLength: 253
                      minLength: 1
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: needs include, dataFrom or data
                    rule: >-
                      (has(self.include) && size(self.include) > 0) || (has(self.dataFrom) &&
                      size(self.dataFrom) > 0) || (has(self.data) && size(self.data) > 0)
                  - message: >-
                      type must not be a service account token, a bootstrap token or
                      secretsource.dev/state
                    rule: "!has(self.type) || !(self.type in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token', 'secretsource.dev/state'])"
                  - message: name must not end with -secretsource-state
                    rule: "!has(self.name) || !self.name.endsWith('-secretsource-state')"
                maxItems: 32
                type: array
              sources:
                additionalProperties:
                  description: One source of values. Set exactly one kind of source.
                  properties:
                    awsParameter:
                      description: >-
                        Reads parameters from AWS Systems Manager. With name, the only field is named
                        value. With path, each parameter is a field, named relative to the path.
                      properties:
                        name:
                          description: >-
                            The name or ARN of one parameter. Add :version or :label to read a particular
                            version. Set either name or path.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        optional:
                          description: "If true, it is not an error when no parameter is found. The source then has no fields. Default: false."
                          type: boolean
                        path:
                          description: >-
                            A path such as /apps/web. The controller reads all parameters below it. Set
                            either name or path.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of name and path
                        rule: has(self.name) != has(self.path)
                    awsSecret:
                      description: >-
                        Reads a secret from AWS Secrets Manager. If the secret is a JSON object, each
                        of its keys is a field. Otherwise the only field is named value.
                      properties:
                        name:
                          description: The secret's name or ARN.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        optional:
                          description: "If true, it is not an error when the secret or its version does not exist, or the secret is scheduled for deletion. The source then has no fields. Default: false."
                          type: boolean
                        versionId:
                          description: The ID of one fixed version to read. Use it instead of versionStage.
                          maxLength: 64
                          minLength: 32
                          type: string
                        versionStage:
                          description: "The staging label of the version to read. Default: AWSCURRENT."
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: versionStage and versionId cannot both be set
                        rule: "!(has(self.versionStage) && has(self.versionId))"
                    ca:
                      description: >-
                        Generates a certificate authority (CA), and replaces it before it expires. The
                        fields are ca.crt (the roots to trust), tls.crt and tls.key.
                      properties:
                        algorithm:
                          description: "The algorithm and size of the CA's key. Default: ECDSA-P256."
                          enum:
                          - ECDSA-P256
                          - ECDSA-P384
                          - Ed25519
                          - RSA-2048
                          - RSA-3072
                          - RSA-4096
                          type: string
                        commonName:
                          description: >-
                            The common name in the CA's subject. By default, it is made from the namespace,
                            this object's name and the source's name.
                          maxLength: 64
                          minLength: 1
                          type: string
                        dnsNames:
                          description: "The DNS names in the CA's own certificate. Default: none."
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
                          description: "How long the CA is valid. Default: 3650d."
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
                          description: "The format of the private key: PKCS8 (the default) or PKCS1. For an ECDSA key, PKCS1 means SEC1."
                          enum:
                          - PKCS8
                          - PKCS1
                          - OpenSSH
                          type: string
                        issuer:
                          description: >-
                            The name of the source that signs this CA, which makes it an intermediate CA.
                            By default, the CA is a self-signed root.
                          maxLength: 40
                          type: string
                        maxPathLength:
                          description: "How many intermediate CAs may follow this CA in a chain. With 0, it can sign only server and client certificates. Default: no limit."
                          format: int32
                          maximum: 8.0
                          minimum: 0.0
                          type: integer
                        organization:
                          description: "The organization in the CA's subject. Default: none."
                          maxLength: 64
                          minLength: 1
                          type: string
                        permittedDomains:
                          description: "Certificates under this CA may have DNS names only in these domains and their subdomains. Default: no limit."
                          items:
                            maxLength: 253
                            minLength: 1
                            type: string
                          maxItems: 100
                          type: array
                        persist:
                          description: >-
                            A Vault KV v2 path at which the controller also stores the CA, so that it
                            outlives the cluster. If the path already holds a CA, the controller uses that CA. By
                            default, the CA is stored only in the cluster.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        renewBefore:
                          description: "How long before the CA expires the controller starts to replace it. Default: a third of its lifetime."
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
                          description: "The other parts of the CA's subject: organizationalUnits, countries, provinces and localities. Default: none."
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
                      description: >-
                        Generates a certificate for a server or a client, and renews it before it
                        expires. The fields are tls.crt, tls.key and ca.crt (the roots to trust).
                      properties:
                        algorithm:
                          description: "The algorithm and size of the certificate's key. Default: ECDSA-P256."
                          enum:
                          - ECDSA-P256
                          - ECDSA-P384
                          - Ed25519
                          - RSA-2048
                          - RSA-3072
                          - RSA-4096
                          type: string
                        commonName:
                          description: "The common name in the certificate's subject. Default: one of its DNS names that fits in 64 characters."
                          maxLength: 64
                          minLength: 1
                          type: string
                        dnsNames:
                          description: "The DNS names in the certificate. A name may start with a wildcard, as in `*.example.com`. Default: none."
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
                          description: "How long the certificate is valid. Default: 365d."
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
                          description: "The format of the private key: PKCS8 (the default) or PKCS1. For an ECDSA key, PKCS1 means SEC1."
                          enum:
                          - PKCS8
                          - PKCS1
                          - OpenSSH
                          type: string
                        ipAddresses:
                          description: "The IPv4 or IPv6 addresses in the certificate. Default: none."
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
                          description: >-
                            The name of the source that signs the certificate. By default, the controller
                            generates a private CA for this certificate alone.
                          maxLength: 40
                          type: string
                        organization:
                          description: "The organization in the certificate's subject. Default: none."
                          maxLength: 64
                          minLength: 1
                          type: string
                        renewBefore:
                          description: "How long before the certificate expires the controller renews it. Default: a third of its lifetime."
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
                          description: "The names of Services in this namespace. The certificate gets the cluster DNS names of each: for web in the namespace shop, web, web.shop, web.shop.svc and web.shop.svc.cluster.local. Short forms that the issuer does not allow are left out."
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
                          description: "The other parts of the certificate's subject: organizationalUnits, countries, provinces and localities. Default: none."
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
                          description: "The URIs in the certificate, such as SPIFFE IDs. Default: none."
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
                          description: "What the certificate may identify: a server, a client or both. Default: `[server]`."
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
                      description: >-
                        The shared CA of a ClusterSecretSource, which a certificate source can name as
                        its issuer. The certificate's private key is generated for this namespace alone.
                        The only field is ca.crt.
                      properties:
                        name:
                          description: >-
                            The name of the ClusterSecretSource. It must have spec.issuer and select this
                            namespace.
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
                        Reads a ConfigMap. Each of its keys is a field. When you use it in caBundles,
                        it gives the certificates from all its keys.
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
                          description: "The namespace of the ConfigMap. A ConfigMap in another namespace must allow the read with the annotation secretsource.dev/allow. Default: the SecretSource's namespace."
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must have only lower-case letters, digits and '-', and start and end with a
                              letter or digit
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        optional:
                          description: "If true, it is not an error when the ConfigMap is missing from this namespace. The source then has no fields. Default: false."
                          type: boolean
                      required:
                      - name
                      type: object
                    key:
                      description: Generates a key pair once and keeps it. The fields are named private and public.
                      properties:
                        algorithm:
                          description: "The algorithm and size of the key. Default: ECDSA-P256."
                          enum:
                          - ECDSA-P256
                          - ECDSA-P384
                          - Ed25519
                          - RSA-2048
                          - RSA-3072
                          - RSA-4096
                          type: string
                        format:
                          description: "The format of the private key: PKCS8 (the default), PKCS1 or OpenSSH. For an ECDSA key, PKCS1 means SEC1."
                          enum:
                          - PKCS8
                          - PKCS1
                          - OpenSSH
                          type: string
                        persist:
                          description: >-
                            A Vault KV v2 path at which the controller also stores the key pair, so that it
                            outlives the cluster. If the path already holds a pair, the controller uses that
                            pair. By default, the pair is stored only in the cluster.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        rotateEvery:
                          description: >-
                            The age at which the controller replaces the key pair, such as 30d. By default,
                            it replaces the pair only when you ask.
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
                      description: >-
                        Generates a random value once and keeps it. The field named value holds it, and
                        the field named previous holds the value from before the last rotation.
                      properties:
                        alphabet:
                          description: "The set of characters to choose from: alphanumeric (the default), hex or printable."
                          enum:
                          - alphanumeric
                          - hex
                          - printable
                          type: string
                        bytes:
                          description: >-
                            Generates this many random bytes instead of characters. You cannot combine it
                            with length, alphabet or characters.
                          format: int32
                          maximum: 4096.0
                          minimum: 1.0
                          type: integer
                        characters:
                          description: >-
                            Your own set of characters to choose from, such as abc123. Use it instead of
                            alphabet.
                          maxLength: 256
                          minLength: 2
                          type: string
                        encoding:
                          description: "How the random bytes are encoded: base64 (the default), hex, raw or uuid. The encoding uuid makes a version 4 UUID, and needs bytes to be 16."
                          enum:
                          - base64
                          - hex
                          - raw
                          - uuid
                          type: string
                        length:
                          description: "The number of characters in the password. Default: 32."
                          format: int32
                          maximum: 4096.0
                          minimum: 1.0
                          type: integer
                        persist:
                          description: >-
                            A Vault KV v2 path at which the controller also stores the value, so that it
                            outlives the cluster. If the path already holds a value, the controller uses that
                            value. By default, the value is stored only in the cluster.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        rotateEvery:
                          description: >-
                            The age at which the controller replaces the value, such as 30d. By default, it
                            replaces the value only when you ask.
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
                      - message: alphabet and characters cannot both be set
                        rule: "!(has(self.alphabet) && has(self.characters))"
                      - message: bytes cannot be set together with length, alphabet or characters
                        rule: "!has(self.bytes) || !(has(self.length) || has(self.alphabet) || has(self.characters))"
                      - message: encoding can be set only together with bytes
                        rule: "!has(self.encoding) || has(self.bytes)"
                      - message: "encoding uuid needs bytes: 16"
                        rule: "!has(self.encoding) || self.encoding != 'uuid' || (has(self.bytes) && self.bytes == 16)"
                    publicRoots:
                      additionalProperties: false
                      description: >-
                        The public root certificates that the controller's own Pod trusts. The only
                        field is ca.crt.
                      type: object
                    secret:
                      description: Reads another Secret. Each of its keys is a field.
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
                          description: "The namespace of the Secret. A Secret in another namespace must allow the read with the annotation secretsource.dev/allow. Default: the SecretSource's namespace."
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must have only lower-case letters, digits and '-', and start and end with a
                              letter or digit
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        optional:
                          description: "If true, it is not an error when the Secret is missing from this namespace. The source then has no fields. Default: false."
                          type: boolean
                      required:
                      - name
                      type: object
                    sops:
                      description: >-
                        Decrypts a SOPS file. Each top-level key of the file is a field. A binary file
                        has one field, named data.
                      properties:
                        ageKey:
                          description: "The Secret that holds the age private keys with which to decrypt the file. Default: the Secret sops-age in this namespace."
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
                              description: "The namespace of the Secret. A Secret in another namespace must allow its use with the annotation secretsource.dev/allow-decrypt. Default: the SecretSource's namespace."
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: >-
                                  must have only lower-case letters, digits and '-', and start and end with a
                                  letter or digit
                                rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          type: object
                        configMap:
                          description: The ConfigMap in this namespace that holds the encrypted file.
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
                          description: "The format of the file: yaml, json, dotenv, ini or binary. By default, the controller detects it from the content."
                          enum:
                          - yaml
                          - json
                          - dotenv
                          - ini
                          - binary
                          type: string
                        optional:
                          description: "If true, it is not an error when the ConfigMap or Secret that should hold the file is missing, or lacks the key. The source then has no fields. Default: false."
                          type: boolean
                        secret:
                          description: The Secret in this namespace that holds the encrypted file.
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
                          description: >-
                            The content of the encrypted file, exactly as sops wrote it. Set exactly one of
                            text, configMap and secret.
                          maxLength: 262144
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of text, configMap and secret
                        rule: "(has(self.text) ? 1 : 0) + (has(self.configMap) ? 1 : 0) + (has(self.secret) ? 1 : 0) == 1"
                    vault:
                      description: >-
                        Reads a secret from a Vault KV engine of version 1 or 2. Each key of the secret
                        is a field.
                      properties:
                        optional:
                          description: "If true, it is not an error when the secret does not exist or is deleted. The source then has no fields. Default: false."
                          type: boolean
                        path:
                          description: >-
                            The path of the secret, as you would give it to `vault kv get`, such as
                            secret/apps/db.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        version:
                          description: "The version of a KV v2 secret to read. Default: the newest version."
                          format: int32
                          minimum: 1.0
                          type: integer
                      required:
                      - path
                      type: object
                    vaultFolder:
                      description: >-
                        Reads every secret below a path of a Vault KV engine. Each key of each secret
                        is a field, named `<relative path>/<key>`.
                      properties:
                        optional:
                          description: "If true, it is not an error when the folder holds no secret. The source then has no fields. Default: false."
                          type: boolean
                        path:
                          description: >-
                            The path of the folder, as you would give it to `vault kv list`, such as
                            secret/apps.
                          maxLength: 1024
                          minLength: 1
                          type: string
                      required:
                      - path
                      type: object
                    vaultLease:
                      description: >-
                        Gets short-lived credentials from a Vault secrets engine. The controller renews
                        or replaces them before they expire.
                      properties:
                        parameters:
                          description: >-
                            Parameters that the controller sends to Vault as the JSON body of a POST
                            request. By default, it sends a GET request.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        path:
                          description: The Vault path that issues the credentials, such as database/creds/app.
                          maxLength: 1024
                          minLength: 1
                          type: string
                      required:
                      - path
                      type: object
                    vaultPki:
                      description: >-
                        A Vault PKI role that a certificate source can name as its issuer. The
                        certificate's private key is generated in the cluster. The only field is ca.crt.
                      properties:
                        mount:
                          description: The path at which the PKI engine is mounted in Vault, such as pki.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        role:
                          description: The name of the PKI role that signs the certificates.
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
                description: >-
                  Where the values come from. Each source has a name that you choose, and gives
                  one or more named values, called fields.
                maxProperties: 64
                minProperties: 1
                type: object
                x-kubernetes-validations:
                - message: >-
                    a source's name may have up to 40 letters, digits and underscores; it must
                    start with a letter and must not end with an underscore
                  rule: self.all(name, name.matches('^[A-Za-z]([A-Za-z0-9_]{0,38}[A-Za-z0-9])?$'))
              suspend:
                description: "If true, the controller stops reading sources and writing objects, and updates only the status. Default: false."
                type: boolean
              vaultAuth:
                description: >-
                  Which VaultConnection to use, and as whom to log in. By default, the controller
                  uses the connection named default with that connection's settings.
                properties:
                  connection:
                    description: "The name of the VaultConnection to use. Default: the connection named default."
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must have only lower-case letters, digits, '-' and '.', and each part between
                        dots must start and end with a letter or digit
                      rule: >-
                        self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  role:
                    description: "The Vault role to log in with, if the connection uses the kubernetes or jwt method. Default: the role that the connection sets."
                    maxLength: 253
                    minLength: 1
                    type: string
                  serviceAccount:
                    description: "The ServiceAccount in this namespace to log in as, if the connection uses the kubernetes or jwt method. Default: the ServiceAccount that the connection sets."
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
            - home
            - namespaces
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
              message: each name in include must be the name of a source in spec.sources
              rule: "!has(self.secrets) || self.secrets.all(s, !has(s.include) || s.include.all(n, n in self.sources))"
            - fieldPath: .secrets
              message: each from in dataFrom must be the name of a source in spec.sources
              rule: "!has(self.secrets) || self.secrets.all(s, !has(s.dataFrom) || s.dataFrom.all(d, d.from in self.sources))"
            - fieldPath: .secrets
              message: each from in data must be the name of a source in spec.sources
              rule: "!has(self.secrets) || self.secrets.all(s, !has(s.data) || s.data.all(k, !has(s.data[k].from) || s.data[k].from in self.sources))"
            - fieldPath: .secrets
              message: each Secret must have a different name
              rule: "!has(self.secrets) || self.secrets.all(a, self.secrets.exists_one(b, has(a.name) ? has(b.name) && a.name == b.name : !has(b.name)))"
            - fieldPath: .caBundles
              message: from must name a source that has a ca.crt
              rule: "!has(self.caBundles) || self.caBundles.all(t, !has(t.from) || (t.from in self.sources && !has(self.sources[t.from].password) && !has(self.sources[t.from].key)))"
            - fieldPath: .refreshInterval
              message: must be at least 1s
              rule: "!has(self.refreshInterval) || self.refreshInterval.matches('[1-9]')"
            - fieldPath: .issuer.from
              message: >-
                must name a source of kind ca, secret, vault, vaultPki, awsSecret, awsParameter
                or sops
              rule: "!has(self.issuer) || (self.issuer.from in self.sources && (has(self.sources[self.issuer.from].ca) || has(self.sources[self.issuer.from].secret) || has(self.sources[self.issuer.from].vault) || has(self.sources[self.issuer.from].vaultPki) || has(self.sources[self.issuer.from].awsSecret) || has(self.sources[self.issuer.from].awsParameter) || has(self.sources[self.issuer.from].sops)))"
            - fieldPath: .sources
              message: clusterIssuer is only for a SecretSource
              rule: self.sources.all(n, !has(self.sources[n].clusterIssuer))
            - fieldPath: .secrets
              message: the private key of a CA cannot be copied to other namespaces
              rule: "!has(self.secrets) || self.secrets.all(s, !has(s.data) || s.data.all(k, !has(s.data[k].field) || s.data[k].field != 'tls.key' || !has(s.data[k].from) || !(s.data[k].from in self.sources) || !has(self.sources[s.data[k].from].ca)))"
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw and did.
            properties:
              certificates:
                description: When each CA and certificate expires, and when it will be renewed.
                items:
                  properties:
                    notAfter:
                      description: >-
                        When the certificate expires. If a Secret still holds an earlier certificate,
                        this is when that earlier certificate expires.
                      format: date-time
                      type: string
                    renewalTime:
                      description: >-
                        When the controller will renew the certificate. It is absent if the issuer must
                        be replaced first, if a Secret does not hold the newest certificate yet, or if
                        the controller is not the one to renew it.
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
                description: >-
                  Ready means that every Secret is published as the spec says, and nothing in it
                  has expired. Degraded means that something is failing, but whatever was published
                  before stays in place. Stalled means that the controller cannot go on until you
                  do what the message says.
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
              leases:
                description: >-
                  When the credentials of each vaultLease source expire. Credentials that never
                  expire are not listed.
                items:
                  properties:
                    notAfter:
                      description: When the published credentials expire, unless the controller renews them first.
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
              namespaces:
                description: How many of the selected namespaces have their copies, and which have failed.
                properties:
                  failed:
                    description: >-
                      How many namespaces have an error. This includes namespaces that are no longer
                      selected, if the controller cannot release or delete their copies.
                    format: int32
                    minimum: 0.0
                    type: integer
                  failures:
                    description: The first ten namespaces that have an error, in order of name.
                    items:
                      properties:
                        message:
                          description: What is wrong, and what to do about it.
                          type: string
                        namespace:
                          description: The namespace's name.
                          type: string
                        reason:
                          description: The cause as one CamelCase word.
                          type: string
                      required:
                      - message
                      - namespace
                      - reason
                      type: object
                    type: array
                  selected:
                    description: >-
                      How many namespaces spec.namespaces selects. Namespaces that are being deleted
                      do not count.
                    format: int32
                    minimum: 0.0
                    type: integer
                  skipped:
                    description: >-
                      How many of the selected namespaces are not synced and are listed in
                      spec.rotation.skip.
                    format: int32
                    minimum: 0.0
                    type: integer
                  synced:
                    description: How many of the selected namespaces have all their copies.
                    format: int32
                    minimum: 0.0
                    type: integer
                required:
                - failed
                - selected
                - synced
                type: object
              notAfter:
                description: The earliest time at which one of the certificates expires.
                format: date-time
                type: string
              observedGeneration:
                default: -1
                description: >-
                  The metadata.generation that this status describes. It is -1 until the
                  controller has seen the object.
                format: int64
                type: integer
              phase:
                description: "The step that the rotation is in: Trusting, Overlapping or Idle. If several rotations are running, this is the earliest of their steps."
                enum:
                - Idle
                - Overlapping
                - Trusting
                type: string
              requests:
                description: >-
                  The controller's answer to each annotation that asks for an action, such as
                  secretsource.dev/rotate.
                items:
                  properties:
                    message:
                      description: Why the controller ignored or refused the request.
                      type: string
                    name:
                      description: >-
                        The name of the annotation without secretsource.dev/. It is rotate,
                        `rotate.<source>`, revoke, cancel, `undo.<source>` or refresh.
                      type: string
                    outcome:
                      description: "What the controller did with the request: Accepted, Ignored (there was nothing to do) or Refused."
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
                description: The progress of the rotation of each source that can be rotated.
                items:
                  properties:
                    lastHandled:
                      description: >-
                        The value of the last request annotation that the controller acted on for this
                        source.
                      type: string
                    lastRetirement:
                      description: >-
                        Whether the controller checked that no Pod still served the last old root
                        before it removed that root. The value is verified, or unverified with the reason.
                      type: string
                    phase:
                      description: >-
                        The step that the rotation is in. In Trusting, clients get the new root, but no
                        certificate from it is published yet. In Overlapping, the new certificates are
                        published and the old root is still trusted, and Idle means that neither step is
                        running.
                      enum:
                      - Idle
                      - Overlapping
                      - Trusting
                      type: string
                    source:
                      description: The source's name.
                      type: string
                    waitingFor:
                      description: >-
                        What the rotation is waiting for before its next step. It is absent when there
                        is nothing left to do.
                      type: string
                  required:
                  - phase
                  - source
                  type: object
                type: array
              secrets:
                description: The status of each Secret.
                items:
                  properties:
                    changedAt:
                      description: >-
                        When the Secret's data last changed. The first time that the controller writes
                        the Secret does not count.
                      format: date-time
                      type: string
                    changedKeys:
                      description: >-
                        The keys that were added, changed or removed at changedAt. At most 32 are
                        listed.
                      items:
                        type: string
                      type: array
                    message:
                      description: Why the Secret is not published.
                      type: string
                    name:
                      description: The Secret's name.
                      type: string
                    state:
                      description: >-
                        Published means that the Secret is as the spec says. Stale means that the
                        controller owns the Secret, but it is not as the spec says. Unpublished means that the
                        controller has not written it.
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
                description: The status of each source.
                items:
                  properties:
                    changedAt:
                      description: When the source's value last changed, if the controller knows.
                      format: date-time
                      type: string
                    kind:
                      description: The kind of the source, such as vault or password.
                      type: string
                    name:
                      description: The source's name.
                      type: string
                    rotationTime:
                      description: When the controller will next replace the value because of rotateEvery.
                      format: date-time
                      type: string
                    version:
                      description: The version that the controller last read, if the source has versions.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              state:
                description: >-
                  Identifies the state Secret, which stores the generated values that the copies
                  hold. The controller uses this to notice when that Secret is lost, or replaced by
                  an older version.
                properties:
                  id:
                    description: The random ID that is stored in the state Secret.
                    type: string
                  revision:
                    description: How many times the controller had written the state Secret.
                    format: int64
                    type: integer
                required:
                - id
                - revision
                type: object
              targets:
                description: The status of each object in spec.caBundles.
                items:
                  properties:
                    also:
                      description: The other sources whose root certificates the controller adds to the target.
                      items:
                        type: string
                      type: array
                    entries:
                      description: >-
                        The webhooks, or the ConfigMap key, into which the controller writes the root
                        certificates.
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
                      description: The namespace of a ConfigMap target.
                      type: string
                    source:
                      description: The source whose ca.crt the controller writes into the target.
                      type: string
                    state:
                      description: >-
                        Synced means that the target is up to date, Pending that it is not yet, and
                        Missing that it does not exist. Refused means that the target does not allow the
                        write, as when it lacks the secretsource.dev/allow annotation. Conflict means that
                        it has another owner, and Failed that the API server rejected the write.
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
                  Digests that tell a cluster issuer which steps of its CA rotation this
                  SecretSource is ready for. Only the controller reads them.
                items:
                  type: string
                type: array
              workloads:
                description: >-
                  The workloads in spec.restart that the controller will never restart, because
                  they are missing or use none of the Secrets.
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
                      description: >-
                        Missing means that the workload does not exist. Unrelated means that it uses
                        none of the Secrets.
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
        title: ClusterSecretSource
        type: object
    served: true
    storage: true
    subresources:
      status: {}
