im_embed(${folder}/fetch.py)
