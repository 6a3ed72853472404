apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: protect-volumes}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [persistentvolumes]}
  validations:
    - expression: "'system:masters' in request.userInfo.groups"
      message: Only administrators may delete a volume.
