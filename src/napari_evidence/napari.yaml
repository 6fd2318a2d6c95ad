name: napari-evidence
display_name: Evidence
categories: ["Segmentation", "Image Processing", "Measurement"]
contributions:
  commands:
    - id: napari-evidence.evidential_em
      title: Evidential EM
      python_name: napari_evidence.widgets.evidential:EvidentialEM
    - id: napari-evidence.shape_em
      title: Shape model EM
      python_name: napari_evidence.widgets.shape:ShapeModelEM
    - id: napari-evidence.kmeans
      title: K-means
      python_name: napari_evidence.widgets.baselines:KMeans
    - id: napari-evidence.gaussian_mixture
      title: Gaussian mixture
      python_name: napari_evidence.widgets.baselines:GaussianMixture
    - id: napari-evidence.detect_change
      title: Change detection
      python_name: napari_evidence.widgets.change:ChangeDetection
    - id: napari-evidence.compare
      title: Compare
      python_name: napari_evidence.widgets.compare:Compare
    - id: napari-evidence.objects
      title: Objects
      python_name: napari_evidence.widgets.objects.widget:ObjectsWidget
    - id: napari-evidence.coins
      title: Coins (photograph, uneven light)
      python_name: napari_evidence.widgets.samples:coins
    - id: napari-evidence.micrograph
      title: Stained tissue (micrograph)
      python_name: napari_evidence.widgets.samples:micrograph
    - id: napari-evidence.photograph
      title: Coffee (photograph, for strokes)
      python_name: napari_evidence.widgets.samples:photograph
    - id: napari-evidence.textures
      title: Two textures (simulated, for strokes), with truth
      python_name: napari_evidence.widgets.samples:textures
    - id: napari-evidence.nuclei
      title: Noisy nuclei (simulated), with truth
      python_name: napari_evidence.widgets.samples:nuclei
    - id: napari-evidence.cells
      title: Cells in three stains (simulated)
      python_name: napari_evidence.widgets.objects.sample:cells
    - id: napari-evidence.noisy_images
      title: Four noisy images, with truth
      python_name: napari_evidence.widgets.samples:noisy_images
    - id: napari-evidence.shape_stack
      title: Stack of one shape, with prior and truth
      python_name: napari_evidence.widgets.samples:shape_stack
    - id: napari-evidence.change_pair
      title: Radar pair, with truth
      python_name: napari_evidence.widgets.samples:change_pair
    - id: napari-evidence.resume_work
      title: Resume saved work
      python_name: napari_evidence.widgets.work.resuming:get_reader
    - id: napari-evidence.read_image
      title: Open a microscope's or scanner's file
      python_name: napari_evidence.widgets.reader:get_reader
  readers:
    - command: napari-evidence.read_image
      accepts_directories: true
      filename_patterns: [
        "*.nii", "*.nii.gz", "*.nd2", "*.lif", "*.czi", "*.dcm", "*.dicom", "*.ima", "*.nrrd", "*.nhdr", "*.mha", "*.mhd",
        "*.mrc", "*.mrcs", "*.map", "*.map.gz", "*.rec", "*.h5", "*.hdf5",
      ]
    - command: napari-evidence.resume_work
      filename_patterns: ["*.evidence"]
  widgets:
    - command: napari-evidence.evidential_em
      display_name: Evidential EM
    - command: napari-evidence.shape_em
      display_name: Shape model EM
    - command: napari-evidence.kmeans
      display_name: K-means
    - command: napari-evidence.gaussian_mixture
      display_name: Gaussian mixture
    - command: napari-evidence.detect_change
      display_name: Change detection
    - command: napari-evidence.compare
      display_name: Compare
    - command: napari-evidence.objects
      display_name: Objects
  menus:
    napari/layers/measure:
      - command: napari-evidence.objects
    napari/layers/segment:
      - command: napari-evidence.evidential_em
      - command: napari-evidence.shape_em
      - command: napari-evidence.kmeans
      - command: napari-evidence.gaussian_mixture
      - command: napari-evidence.detect_change
      - command: napari-evidence.compare
  sample_data:
    - command: napari-evidence.coins
      key: coins
      display_name: Coins (photograph, uneven light)
    - command: napari-evidence.micrograph
      key: micrograph
      display_name: Stained tissue (micrograph)
    - command: napari-evidence.photograph
      key: photograph
      display_name: Coffee (photograph, for strokes)
    - command: napari-evidence.textures
      key: textures
      display_name: Two textures (simulated, for strokes), with truth
    - command: napari-evidence.nuclei
      key: nuclei
      display_name: Noisy nuclei (simulated), with truth
    - command: napari-evidence.cells
      key: cells
      display_name: Cells in three stains (simulated)
    - command: napari-evidence.noisy_images
      key: noisy_images
      display_name: Four noisy images, with truth
    - command: napari-evidence.shape_stack
      key: shape_stack
      display_name: Stack of one shape, with prior and truth
    - command: napari-evidence.change_pair
      key: change_pair
      display_name: Radar pair, with truth
