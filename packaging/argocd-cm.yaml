# A patch for Argo CD's ConfigMap; see docs/guides/gitops.md. The scripts need none of Lua's open libraries.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.secretsource.dev_SecretSource: &health |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function is(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end

    -- Anything but Healthy holds up the next sync wave, so published Secrets are enough for it.
    if obj.spec.suspend then
      return {status = is("Ready") and "Healthy" or "Suspended", message = "Suspended"}
    end
    if status.observedGeneration ~= obj.metadata.generation or conditions.Ready == nil then
      return {status = "Progressing", message = "Waiting for the controller"}
    end
    if is("Stalled") then
      return {status = "Degraded", message = conditions.Stalled.message}
    end
    if not is("Ready") then
      return {status = "Progressing", message = conditions.Ready.message}
    end
    if is("Degraded") then
      return {status = "Healthy", message = conditions.Degraded.message}
    end
    for _, rotation in ipairs(status.rotations or {}) do
      if rotation.waitingFor ~= nil then
        return {status = "Healthy", message = "Rotating " .. rotation.source .. ": " .. rotation.waitingFor}
      end
    end
    return {status = "Healthy", message = conditions.Ready.message}
  resource.customizations.actions.secretsource.dev_SecretSource: &actions |
    discovery.lua: |
      local rotates, reads = false, false
      for _, source in pairs(obj.spec.sources or {}) do
        rotates = rotates or source.ca ~= nil or source.certificate ~= nil
        local generated = source.password or source.key or source.ca or source.certificate
        local current = source.secret or source.configMap or source.publicRoots
        reads = reads or (generated == nil and current == nil) or (generated ~= nil and generated.persist ~= nil)
      end
      local suspended = obj.spec.suspend == true
      return {
        rotate = {disabled = suspended or not rotates},
        refresh = {disabled = suspended or not reads},
      }
    definitions:
      - name: rotate
        action.lua: |
          local os = require("os")
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["secretsource.dev/rotate"] = os.date("!%Y-%m-%dT%H:%M:%SZ")
          return obj
      - name: refresh
        action.lua: |
          local os = require("os")
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["secretsource.dev/refresh"] = os.date("!%Y-%m-%dT%H:%M:%SZ")
          return obj
  resource.customizations.health.secretsource.dev_ClusterSecretSource: *health
  resource.customizations.actions.secretsource.dev_ClusterSecretSource: *actions
