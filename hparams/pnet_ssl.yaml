# P-Net on a frozen self-supervised speech encoder. The wav2vec2 family needs pip install ".[ssl]".
base: pnet

# A name on the Hugging Face Hub, or a folder: wav2vec2, HuBERT, WavLM, data2vec, UniSpeech or Whisper.
speech_encoder: facebook/wav2vec2-base-960h
layers: [2]            # side by side; 0 is the input of the first transformer layer
min_event_frames: 3    # of 20 ms

frontend: !new:pmsing.models.SpeechEncoder
  source: !ref <speech_encoder>
  layers: !ref <layers>
