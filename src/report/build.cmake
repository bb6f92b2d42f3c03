# Embeds the page's style sheets and script, as byte lists for html/page.c.
foreach(asset page.css tables.css charts.css cases.css print.css page.js)
    im_embed(${folder}/html/${asset})
endforeach()
