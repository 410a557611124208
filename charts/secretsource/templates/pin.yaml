{{- /*
The Pin puts back, in an update by anybody else, what the marks on the stored object say that the
controller owns. A mark is an annotation of `name=value` words, and its `keys=` lists the data keys,
the webhook entries, or `caBundle`.

A kind of target appears in up to three places: `resourceRules` matches it, `home` says which
namespace it consents to, and the mutation puts its bundle back.
*/ -}}
{{- with $apiVersion := include "secretsource.pinApiVersion" . }}
{{- $exempt := list }}
{{- range prepend $.Values.pin.exemptUsers (include "secretsource.username" $) }}
{{- $exempt = append $exempt (regexQuoteMeta . | replace "\\*" ".*") }}
{{- end }}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ include "secretsource.fullname" $ }}-pin
  labels: {{- include "secretsource.labels" $ | nindent 4 }}
spec:
  {{- /* The controller's repair stands behind the Pin, so a fault here need not stop a write. */}}
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      {{- range $groupVersion, $resources := dict
            "v1" "secrets, configmaps"
            "admissionregistration.k8s.io/v1" "mutatingwebhookconfigurations, validatingwebhookconfigurations"
            "apiextensions.k8s.io/v1" "customresourcedefinitions"
            "apiregistration.k8s.io/v1" "apiservices" }}
      {{- $version := splitList "/" $groupVersion | last }}
      {{- $group := trimSuffix $version $groupVersion | trimSuffix "/" }}
      - {apiGroups: [{{ quote $group }}], apiVersions: [{{ $version }}], resources: [{{ $resources }}], operations: [UPDATE], scope: "*"}
      {{- end }}
  matchConditions:
    - name: by-somebody-else
      expression: {{ printf "!request.userInfo.username.matches(%s)" (printf "^(%s)$" (join "|" $exempt) | toJson) | quote }}
    - name: marked
      expression: >-
        oldObject.metadata.?annotations.orValue({}).exists(a, mark,
        a.startsWith('mark.secretsource.dev/') && mark.contains('owner={{ with $.Values.watchNamespace }}{{ . }}/{{ end }}'))
    - name: not-opted-out
      expression: object.metadata.?annotations[?'secretsource.dev/pin'].orValue('') != 'disabled'
    - name: not-being-deleted
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  variables:
    - name: kind
      expression: request.kind.kind
    - name: stored
      expression: oldObject.metadata.annotations
    - name: sent
      expression: object.metadata.?annotations.orValue({})
    {{- /* Each mark as a map of the words that matter here; one that is absent is empty. */}}
    {{- range $annotations := list "stored" "sent" }}
    - name: {{ $annotations }}Marks
      expression: >-
        variables.{{ $annotations }}.transformMap(a, mark, a.startsWith('mark.secretsource.dev/'),
        ['owner', 'state', 'revision', 'keys', 'adopted'].transformMapEntry(i, word,
        {word: (' ' + mark).find(' ' + word + '=[^ ]*').replace(' ' + word + '=', '')}))
    {{- end }}
    {{- /* Marks that own something now. A Secret's owner is in its own namespace: elsewhere the mark
           came with a copy. A release for one namespace leaves other releases' marks alone. */}}
    - name: owning
      expression: >-
        variables.storedMarks.filter(a, variables.storedMarks[a].keys != '' && variables.storedMarks[a].owner.contains('/') &&
        variables.storedMarks[a].owner.startsWith(
        {{ with $.Values.watchNamespace }}'{{ . }}/') && (variables.kind != 'Secret' || request.namespace == '{{ . }}'))
        {{- else }}variables.kind == 'Secret' ? request.namespace + '/' : '')){{ end }}
    {{- /* Nothing rendered from git has a mark. An update that brings one from another state, or from a
           later revision, is a restore, and passes. */}}
    - name: restored
      expression: >-
        variables.owning.filter(a, a in variables.sentMarks &&
        [variables.sentMarks[a], variables.storedMarks[a]].all(mark, mark.state != '' && mark.revision.matches('^[0-9]{1,18}$')) &&
        (variables.sentMarks[a].state != variables.storedMarks[a].state ||
        int(variables.sentMarks[a].revision) > int(variables.storedMarks[a].revision)))
    - name: pinned
      expression: variables.owning.filter(a, !(a in variables.restored))
    {{- /* Consent is judged on the object as it is sent, so one update can withdraw it and bring its own
           bundle. A part consents by its namespace, or its Service's, or else by a grant. */}}
    - name: grants
      expression: variables.sent[?'secretsource.dev/allow'].orValue('').split(',').map(grant, grant.trim())
    - name: home
      expression: >-
        variables.kind == 'APIService' ? object.spec.?service.?namespace.orValue('') :
        variables.kind == 'CustomResourceDefinition' ? object.spec.?conversion.?webhook.?clientConfig.?service.?namespace.orValue('') :
        object.metadata.?namespace.orValue('')
    - name: entryHomes
      expression: >-
        object.?webhooks.orValue([]).map(entry, entry.name + ' ' + entry.clientConfig.?service.?namespace.orValue(''))
    - name: keys
      expression: >-
        variables.pinned.map(a, variables.storedMarks[a]).map(mark, mark.keys.split(',').filter(k,
        mark.owner.split('/')[0] == variables.home || k + ' ' + mark.owner.split('/')[0] in variables.entryHomes ||
        [mark.owner, mark.owner.split('/')[0] + '/*', '*/' + mark.owner.split('/')[1], '*/*'].exists(who,
        who + ':' + k in variables.grants || variables.kind != 'ConfigMap' && who in variables.grants)
        ).join(',')).join(',').split(',')
    - name: annotations
      expression: >-
        (variables.pinned + (!variables.pinned.exists(a, variables.storedMarks[a].adopted == 'true') ? [] : [
        'helm.sh/resource-policy', 'helm.toolkit.fluxcd.io/driftDetection',
        'argocd.argoproj.io/sync-options', 'argocd.argoproj.io/compare-options',
        'kustomize.toolkit.fluxcd.io/prune', 'kustomize.toolkit.fluxcd.io/reconcile'
        ])).filter(a, a in variables.stored && variables.sent[?a] != variables.stored[?a])
    - name: dataKeys
      expression: >-
        !(variables.kind in ['Secret', 'ConfigMap']) || !has(oldObject.data) ? [] :
        variables.keys.filter(k, k in oldObject.data && object.?data[?k] != oldObject.data[?k])
  {{- /* One mutation, since the server encodes the whole object again for each. */}}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          (variables.annotations.size() == 0 || has(object.metadata.annotations) ? [] :
            [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          variables.annotations.map(a,
            JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey(a), value: variables.stored[a]}) +

          (variables.dataKeys.size() == 0 || has(object.data) ? [] : [JSONPatch{op: 'add', path: '/data', value: {}}]) +
          variables.dataKeys.map(k, JSONPatch{op: 'add', path: '/data/' + jsonpatch.escapeKey(k), value: oldObject.data[k]}) +
          // A key in both data and binaryData would make the update invalid.
          variables.dataKeys.map(k, object.?binaryData[?k].hasValue(),
            JSONPatch{op: 'remove', path: '/binaryData/' + jsonpatch.escapeKey(k)}) +

          // Entries are matched by name, and one that is removed stays removed.
          (!has(object.webhooks) || !has(oldObject.webhooks) ? [] :
            object.webhooks.transformList(i, entry, entry.name in variables.keys, oldObject.webhooks.map(old,
              old.name == entry.name && has(old.clientConfig.caBundle),
              JSONPatch{op: 'add', path: '/webhooks/' + string(i) + '/clientConfig/caBundle', value: old.clientConfig.caBundle})
            ).map(patches, patches.size() > 0, patches[0])) +

          (variables.kind == 'CustomResourceDefinition' && 'caBundle' in variables.keys &&
            object.spec.?conversion.?webhook.?clientConfig.hasValue() &&
            oldObject.spec.?conversion.?webhook.?clientConfig.?caBundle.hasValue() ?
            [JSONPatch{op: 'add', path: '/spec/conversion/webhook/clientConfig/caBundle',
              value: oldObject.spec.conversion.webhook.clientConfig.caBundle}] : []) +

          // A bundle beside insecureSkipTLSVerify would make the update invalid.
          (variables.kind == 'APIService' && 'caBundle' in variables.keys && has(oldObject.spec.caBundle) &&
            !object.spec.?insecureSkipTLSVerify.orValue(false) ?
            [JSONPatch{op: 'add', path: '/spec/caBundle', value: oldObject.spec.caBundle}] : [])
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ include "secretsource.fullname" $ }}-pin
  labels: {{- include "secretsource.labels" $ | nindent 4 }}
spec:
  policyName: {{ include "secretsource.fullname" $ }}-pin
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector: {{- toYaml $.Values.pin.namespaceSelector | nindent 6 }}
    objectSelector: {{- toYaml $.Values.pin.objectSelector | nindent 6 }}
{{- end }}
