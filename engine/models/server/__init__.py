"""A model behind the OpenAI chat API: llama-server, vLLM, Ollama or a hosted one."""
