description: One adult walks towards the ARS receiver in a concrete room.
duration_s: 4.0
room: {size: [6, 7, 3], material: concrete, thickness: 0.2}
people:
  - height: {uniform: [1.55, 1.9]}
    sex: {choice: [female, male]}
    motion:
      action: walk
      path:
        - [{uniform: [1, 5]}, 6.4]
        - [{uniform: [2, 4]}, 2.0]
      speed: {uniform: [0.8, 1.1]}
radios:
  ars: {kind: ars, position: [3, 0.3, 1.2], look_at: [3, 4, 1.2], carrier_hz: 2.35e9}
