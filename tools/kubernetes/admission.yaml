# In a namespace labelled cordon/required=true, only pods of the class cordon are admitted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cordon-required
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A pod's class cannot change, and judging updates would stop older pods from being deleted.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  validations:
    - expression: has(object.spec.runtimeClassName) && object.spec.runtimeClassName == 'cordon'
      message: "pods in this namespace need runtimeClassName: cordon"
      reason: Forbidden
    - expression: "!has(object.spec.shareProcessNamespace) || !object.spec.shareProcessNamespace"
      message: shareProcessNamespace would put the pause process, which has no walls, within reach
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cordon-required
spec:
  policyName: cordon-required
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        cordon/required: "true"
