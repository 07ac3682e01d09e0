# Autoscalers know only the stock rules. This gives a pod that has max-per-node or max-per-zone a spread
# constraint that means the same: with a minDomains that is never reached, maxSkew is a cap.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: zonal-scheduler-caps
  labels:
    app.kubernetes.io/name: zonal-scheduler
spec:
  failurePolicy: Ignore
  # Another policy or a webhook may set schedulerName later. Only a policy that has matched is run again,
  # so the name is checked below and not in matchConditions.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    - name: has-a-cap
      expression: object.metadata.?annotations.orValue({}).exists(key, key.startsWith('zonal-scheduler/max-per-'))
  variables:
    - name: annotations
      expression: "{'kubernetes.io/hostname': 'zonal-scheduler/max-per-node', 'topology.kubernetes.io/zone': 'zonal-scheduler/max-per-zone'}"
    # A pod takes only one hard constraint on a key.
    - name: keys
      expression: |-
        ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'].filter(key,
          object.metadata.annotations[?variables.annotations[key]].orValue('').trim().matches('^[+]?0*[1-9][0-9]{0,8}$') &&
          !object.spec.?topologySpreadConstraints.orValue([]).exists(c, c.topologyKey == key && c.whenUnsatisfiable == 'DoNotSchedule'))
    - name: controllers
      expression: object.metadata.?ownerReferences.orValue([]).filter(owner, owner.?controller.orValue(false))
    - name: group
      expression: string(object.metadata.?labels[?'zonal-scheduler/group'].orValue(''))
    - name: revision
      expression: string(object.metadata.?labels[?'pod-template-hash'].orValue(''))
    # Without the group label, no label is sure to select just the controller's pods, so the pod gets one.
    - name: selects
      expression: |-
        variables.group != '' && variables.revision != '' ? {'zonal-scheduler/group': variables.group, 'pod-template-hash': variables.revision} :
        variables.group != '' ? {'zonal-scheduler/group': variables.group} :
        size(variables.controllers) == 0 ? {} :
        {'zonal-scheduler/controller': [string(variables.controllers[0].kind) + '.' + string(variables.controllers[0].name), string(variables.controllers[0].uid)]
          .filter(value, !format.labelValue().validate(value).hasValue())[0]}
  mutations:
    # The scheduler knows these constraints by their minDomains, and goes by the annotations instead.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          object.spec.?schedulerName.orValue('') != 'zonal-scheduler' || size(variables.keys) == 0 || size(variables.selects) == 0 ? [] :
          (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
          variables.selects.map(label, JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey(label), value: variables.selects[label]}) +
          (has(object.spec.topologySpreadConstraints) ? [] : [JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints', value: []}]) +
          variables.keys.map(key, JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints/-', value: {
            'topologyKey': dyn(key),
            'maxSkew': dyn(int(object.metadata.annotations[variables.annotations[key]].trim())),
            'minDomains': dyn(1000003),
            'whenUnsatisfiable': dyn('DoNotSchedule'),
            'labelSelector': dyn({'matchLabels': variables.selects})
          }})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: zonal-scheduler-caps
  labels:
    app.kubernetes.io/name: zonal-scheduler
spec:
  policyName: zonal-scheduler-caps
