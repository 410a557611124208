{{- /*
The Guard refuses a Secret that still holds an argocd-vault-plugin placeholder.

A policy sees values as base64, has no decoder, and may spend 1,000,000 cost units on one
expression. A match costs (characters of text / 10) x (characters of pattern / 4), so a pattern
that is run over a whole 1 MiB Secret can be 24 characters long. Hence two steps:

1. Sieves look for the start of a placeholder in the base64 text. A byte is spelled in three ways,
   by its place in a group of three. The third spelling is halved to fit the length.
2. What they catch is decoded by hand and matched exactly. Past $decodable characters that costs
   too much, and the sieves' word stands.
*/ -}}
{{- $mode := toString .Values.guard.mode }}
{{- if has $mode (list "deny" "warn") }}
{{- $decodable := 21848 }}{{/* 16 KiB */}}
{{- $sieves := dict
      "inline" (list "PHBhdGg6" "[DTjz]xwYXRoO[g-v]" "[AEIMQUYc]8cGF0aD[o-r]" "[gkosw048]8cGF0aD[o-r]")
      "bare" (list "^(....)*P[A-P]" "^(....)*.[DTjz][w-z]" "^(....)*..[AEIMQUYc]8" "^(....)*..[gkosw048]8") }}
{{- $digits := "'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/='" }}
{{- $namespaces := deepCopy .Values.guard.namespaceSelector }}
{{- with .Values.watchNamespace }}
{{- $namespaces = merge $namespaces (dict "matchLabels" (dict "kubernetes.io/metadata.name" .)) }}
{{- end }}
{{- /* A group that starts with one of these digits starts with a control byte. */}}
{{- $binary := "variables.data[k].matches('^(....)*[AEFH]')" }}
{{- $digit := list }}
{{- range until 4 }}{{ $digit = append $digit (printf "%s.indexOf(g.charAt(%d))" $digits .) }}{{ end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "secretsource.fullname" . }}-guard
  labels: {{- include "secretsource.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE], scope: "*"}
  matchConditions:
    - name: not-opted-out
      expression: >-
        object.metadata.?annotations[?'secretsource.dev/guard'].orValue('') != 'disabled' &&
        object.metadata.?annotations[?'avp.kubernetes.io/ignore'].orValue('') != 'true'
  variables:
    - name: data
      expression: "has(object.data) ? dyn(object.data) : {}"
    - name: stored
      expression: "oldObject != null && has(oldObject.data) ? dyn(oldObject.data) : {}"
    {{- /* A placeholder that is already stored must not stop, say, the removal of a finalizer. */}}
    - name: changed
      expression: variables.data.filter(k, !(k in variables.stored) || variables.stored[k] != variables.data[k])
    {{- /* An adopted Secret keeps the annotation for good, but the controller writes real values. */}}
    - name: annotated
      expression: >-
        object.metadata.?annotations[?'avp.kubernetes.io/path'].hasValue() &&
        request.userInfo.username != {{ include "secretsource.username" . | toJson }}
    {{- /* With the plugin's annotation, `<key>` is a placeholder too, in text. */}}
    - name: bare
      expression: "variables.annotated ? variables.changed.filter(k, !{{ $binary }}) : []"
    - name: others
      expression: "variables.annotated ? variables.changed.filter(k, {{ $binary }}) : variables.changed"
    {{- /* Those that may hold `<path:`. Nearly every Secret stops here, before any pattern runs. */}}
    - name: inline
      expression: >-
        variables.others.filter(k, variables.data[k].contains('PHBhdGg6') ||
        variables.data[k].contains('xwYXRoO') || variables.data[k].contains('8cGF0aD'))
    {{- $caught := list }}
    {{- range $keys, $patterns := $sieves }}
    {{- range $i, $pattern := $patterns }}
    {{- $caught = append $caught (printf "variables.%s%d" $keys $i) }}
    - name: {{ $keys }}{{ $i }}
      expression: variables.{{ $keys }}.filter(k, variables.data[k].matches('{{ $pattern }}'))
    {{- end }}
    {{- end }}
    - name: caught
      expression: {{ join " + " $caught }}
    {{- /* Each key once, where that is cheap. */}}
    - name: suspects
      expression: "variables.caught.size() > 64 ? variables.caught : variables.changed.filter(k, k in variables.caught)"
    {{- /* The character for each byte; control bytes read as a line break, and those past ASCII as `_`. */}}
    - name: ascii
      expression: >-
        '{{ repeat 32 "\\n" }} !"#$%&\'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`abcdefghijklmnopqrstuvwxyz{|}~{{ repeat 129 "_" }}'
    - name: refused
      expression: >-
        variables.suspects.map(k, size(variables.data[k])).sum() > {{ $decodable }} ? variables.suspects :
        variables.suspects.filter(k, variables.data[k].findAll('....').map(g,
        variables.ascii.charAt({{ index $digit 0 }} * 4 + {{ index $digit 1 }} / 16) +
        variables.ascii.charAt({{ index $digit 1 }} % 16 * 16 + {{ index $digit 2 }} / 4) +
        variables.ascii.charAt({{ index $digit 2 }} % 4 * 64 + {{ index $digit 3 }})
        ).join('').matches(variables.annotated && !{{ $binary }} ?
        r'<path:[^#>]+#[^>]+>|< *[\w./:@-][\w./:@ -]*(\|.*)?>' : r'<path:[^#>]+#[^>]+>'))
  validations:
    - expression: variables.refused.size() == 0
      reason: Invalid
      message: the Secret holds an argocd-vault-plugin placeholder
      messageExpression: >-
        'key ' + variables.refused[0] + ' holds an argocd-vault-plugin placeholder instead of a real value.' +
        ' Check that the plugin ran on this manifest.' +
        ' If you do want to store this text, annotate the Secret with secretsource.dev/guard=disabled'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "secretsource.fullname" . }}-guard
  labels: {{- include "secretsource.labels" . | nindent 4 }}
spec:
  policyName: {{ include "secretsource.fullname" . }}-guard
  validationActions: [{{ title $mode }}]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector: {{- toYaml $namespaces | nindent 6 }}
    objectSelector: {}
{{- end }}
