description: Does someone block the direct path, or the reflected one behind a screen, at 1, 5 or 10 m?
extends: presence-distance
room: {size: [12, 4, 3]}
radios:
  wifi: {tx: {position: [1, 1.5, 1.3]}}
  mmwave: {tx: {position: [1, 1.5, 1.2]}}
variants:
  - name: direct 1 m, present
    classes: {presence: present}
    set: &atdirect1m {scene: direct 1 m, radios.wifi.rx.position: [2.00, 1.50, 1.3], radios.mmwave.rx.position: [2.00, 1.50, 1.2], people.0.position: [1.5, 1.5]}
  - name: direct 1 m, absent
    classes: {presence: absent}
    set: {<<: *atdirect1m, people: []}
  - name: direct 5 m, present
    classes: {presence: present}
    set: &atdirect5m {scene: direct 5 m, radios.wifi.rx.position: [6.00, 1.50, 1.3], radios.mmwave.rx.position: [6.00, 1.50, 1.2], people.0.position: [3.5, 1.5]}
  - name: direct 5 m, absent
    classes: {presence: absent}
    set: {<<: *atdirect5m, people: []}
  - name: direct 10 m, present
    classes: {presence: present}
    set: &atdirect10m {scene: direct 10 m, radios.wifi.rx.position: [11.00, 1.50, 1.3], radios.mmwave.rx.position: [11.00, 1.50, 1.2], people.0.position: [6.0, 1.5]}
  - name: direct 10 m, absent
    classes: {presence: absent}
    set: {<<: *atdirect10m, people: []}
  - name: reflected 1 m, present
    classes: {presence: present}
    set: &atreflected1m {scene: reflected 1 m, radios.wifi.rx.position: [2.00, 1.50, 1.3], radios.mmwave.rx.position: [2.00, 1.50, 1.2], people.0.position: [1.3, 0.6],
      radios.mmwave.tx.look_at: [1.5, 0, 1.2], radios.mmwave.rx.look_at: [1.5, 0, 1.2],
      walls: [{corners: [[1.5, 1.1, 0], [1.5, 4, 0], [1.5, 4, 3], [1.5, 1.1, 3]], material: metal}]}
  - name: reflected 1 m, absent
    classes: {presence: absent}
    set: {<<: *atreflected1m, people: []}
  - name: reflected 5 m, present
    classes: {presence: present}
    set: &atreflected5m {scene: reflected 5 m, radios.wifi.rx.position: [6.00, 1.50, 1.3], radios.mmwave.rx.position: [6.00, 1.50, 1.2], people.0.position: [2.5, 0.6],
      radios.mmwave.tx.look_at: [3.5, 0, 1.2], radios.mmwave.rx.look_at: [3.5, 0, 1.2],
      walls: [{corners: [[3.5, 1.1, 0], [3.5, 4, 0], [3.5, 4, 3], [3.5, 1.1, 3]], material: metal}]}
  - name: reflected 5 m, absent
    classes: {presence: absent}
    set: {<<: *atreflected5m, people: []}
  - name: reflected 10 m, present
    classes: {presence: present}
    set: &atreflected10m {scene: reflected 10 m, radios.wifi.rx.position: [11.00, 1.50, 1.3], radios.mmwave.rx.position: [11.00, 1.50, 1.2], people.0.position: [4.0, 0.6],
      radios.mmwave.tx.look_at: [6.0, 0, 1.2], radios.mmwave.rx.look_at: [6.0, 0, 1.2],
      walls: [{corners: [[6.0, 1.1, 0], [6.0, 4, 0], [6.0, 4, 3], [6.0, 1.1, 3]], material: metal}]}
  - name: reflected 10 m, absent
    classes: {presence: absent}
    set: {<<: *atreflected10m, people: []}
