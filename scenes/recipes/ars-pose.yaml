description: People act freely 2 to 6 m from ARS, in five rooms and three places outdoors.
# 864 episodes are 259,200 labelled frames, just over the size of the ARS paper's dataset.
duration_s: 30
people:
  - count: {choice: [1, 1, 1, 1, 1, 1, 1, 2, 2, 3]}
    population: adults
    zone: view
    motion: {action: wander}
camera: {size: [40, 40], fov_deg: 52}
radios:
  ars:  # level, and facing the room's middle or, outdoors, the origin
    kind: ars
    position: [0, -4, {uniform: [0.95, 1.25]}]
    load: {choice: [0.25, 0.5, 0.75, 1]}
    traffic: {uniform: [0.6, 1]}
    modulation: {choice: [16qam, 64qam, adaptive]}
    ambient_power_dbm: {uniform: [-50, -30]}
    delay_offset_s: {uniform: [-30e-9, -24e-9]}
    leakage_db: {uniform: [-50, -42]}
    noise_figure_db: {uniform: [1.5, 4]}
    gain_error_db: {uniform: [0.1, 0.5]}
    phase_error_deg: {uniform: [1, 5]}
zones: {view: [[-1.25, -1.8], [1.25, 1.8]]}
variants:
  - name: office
    set:
      room: {size: [5, 7, 2.8], material: plasterboard, thickness: 0.025, floor: {}, ceiling: {}, seed: 1}
      furniture: [{size: [0.45, 0.45, 0.45], position: [3.4, 6.1], heading_deg: -90}]
      radios.ars.position.0: 2.5
      radios.ars.position.1: 0.3
      zones.view: [[1.25, 2.5], [3.75, 6.1]]
  - name: laboratory
    set:
      room: {size: [6, 7, 3], material: concrete, seed: 2}
      radios.ars.position.0: 3
      radios.ars.position.1: 0.3
      zones.view: [[1.75, 2.5], [4.25, 6.1]]
  - name: living-room
    set:
      room: {size: [4.6, 6.6, 2.6], material: brick, thickness: 0.12, floor: {material: wood}, seed: 3}
      furniture: [{size: [0.7, 1.9, 0.42], position: [2.3, 6.1], heading_deg: -90}]
      radios.ars.position.0: 2.3
      radios.ars.position.1: 0.4
      zones.view: [[1.05, 2.6], [3.55, 6.0]]
  - name: corridor
    set:
      room: {size: [2.6, 14, 2.7], material: brick, floor: {}, ceiling: {}, seed: 4}
      radios.ars.position.0: 1.3
      radios.ars.position.1: 2
      zones.view: [[0, 4.2], [2.6, 7.8]]
  - name: hall
    set:
      room: {size: [12, 15, 5], material: concrete, floor: {material: wood}, seed: 5}
      radios.ars.position.0: 6
      radios.ars.position.1: 3
      zones.view: [[4.75, 5.2], [7.25, 8.8]]
  - name: lawn
    set:
      ground: {material: medium_dry_ground}
  - name: courtyard
    set:
      ground: {material: concrete}
      walls:
        - {corners: [[-4, 4, 0], [6, 4, 0], [6, 4, 6], [-4, 4, 6]], material: brick, thickness: 0.24}
        - {corners: [[-4, -6, 0], [-4, 4, 0], [-4, 4, 6], [-4, -6, 6]], material: brick, thickness: 0.24}
  - name: car-park
    set:
      ground: {material: concrete}
      furniture: [{size: [1.8, 4.4, 1.45], position: [3.4, 0.5], material: metal}]
