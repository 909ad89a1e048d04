description: Someone walks the corridor at 3, 5 or 10 km/h. Each frame's zone is their tile.
extends: corridor
people:
  - population: adults
    motion:
      action: walk
      path:
        - [1.0, {choice: [0.45, 1.0, 1.55]}]
        - [4.7, {choice: [0.45, 1.0, 1.55]}]
        - [8.5, {choice: [0.45, 1.0, 1.55]}]
        - [12.2, {choice: [0.45, 1.0, 1.55]}]
variants:
  - {name: 3 km/h, classes: {speed: 3 km/h}, set: {duration_s: 13.4, people.0.motion.speed: 0.833}}
  - {name: 5 km/h, classes: {speed: 5 km/h}, set: {duration_s: 8.0, people.0.motion.speed: 1.389}}
  - name: 10 km/h
    classes: {speed: 10 km/h}
    set: {duration_s: 4.0, people.0.motion.action: run, people.0.motion.speed: 2.778}
