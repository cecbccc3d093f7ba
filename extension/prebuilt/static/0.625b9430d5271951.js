"use strict";(self.rspackChunkkernel_playground=self.rspackChunkkernel_playground||[]).push([[0],{25(e,r,t){var o=t(26),n=t.n(o),a=t(27),i=(t.n(a))()(n());i.push([e.id,`/* src/lab/style.css */
.cm-editor .cm-lintRange.kp-underline {
  padding-bottom: 0;
  background-image: none;
  text-decoration: underline wavy var(--jp-error-color1) 1.5px;
  text-decoration-skip-ink: none;
  text-underline-offset: 2px;
}
.cm-editor .cm-lintRange-warning.kp-underline {
  text-decoration: underline dotted var(--jp-warn-color0) 2.5px;
}
.cm-tooltip:has(.kp-problem) {
  border: 1px solid var(--jp-border-color1);
  box-shadow: var(--jp-elevation-z4);
}
.cm-tooltip-below:has(.kp-problem) {
  margin-top: 4px;
}
.cm-tooltip .cm-diagnostic:has(.kp-problem) {
  margin: 0;
  padding: 0;
  border: 0;
}
.kp-problem {
  max-width: 44em;
  padding: 6px 10px;
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) / 1.45 var(--jp-ui-font-family);
  overflow-wrap: anywhere;
  white-space: pre-wrap;
}
.kp-saved {
  margin-top: 4px;
  color: var(--jp-ui-font-color2);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
}
button.kp-device {
  max-width: 24em;
  border: 0;
  background: none;
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) / var(--jp-statusbar-height, 24px) var(--jp-ui-font-family);
  text-overflow: ellipsis;
  white-space: nowrap;
  cursor: pointer;
}
button.kp-device:hover {
  background: var(--jp-layout-color3);
}
button.kp-device:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}
.kp-site {
  display: flex;
  flex: none;
  gap: 2px;
  margin-left: auto;
  padding: 2px 4px;
}
.kp-site > * {
  display: flex;
  align-items: center;
  padding: 0 10px;
  border: 0;
  border-radius: 3px;
  background: none;
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  white-space: nowrap;
  cursor: pointer;
}
.kp-site > :hover {
  background: var(--jp-layout-color2);
}
.kp-site > .kp-download-work {
  background: var(--md-blue-700, #1976d2);
  color: white;
}
.kp-site > :focus-visible {
  outline: 2px solid var(--jp-ui-font-color1);
}
`,""]),t.d(r,{},{A:i})},27(e){e.exports=function(e){var r=[];return r.toString=function(){return this.map(function(r){var t="",o=void 0!==r[5];return r[4]&&(t+="@supports (".concat(r[4],") {")),r[2]&&(t+="@media ".concat(r[2]," {")),o&&(t+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),t+=e(r),o&&(t+="}"),r[2]&&(t+="}"),r[4]&&(t+="}"),t}).join("")},r.i=function(e,t,o,n,a){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(o)for(var p=0;p<this.length;p++){var c=this[p][0];null!=c&&(i[c]=!0)}for(var s=0;s<e.length;s++){var l=[].concat(e[s]);o&&i[l[0]]||(void 0!==a&&(void 0===l[5]||(l[1]="@layer".concat(l[5].length>0?" ".concat(l[5]):""," {").concat(l[1],"}")),l[5]=a),t&&(l[2]&&(l[1]="@media ".concat(l[2]," {").concat(l[1],"}")),l[2]=t),n&&(l[4]?(l[1]="@supports (".concat(l[4],") {").concat(l[1],"}"),l[4]=n):l[4]="".concat(n)),r.push(l))}},r}},26(e){e.exports=function(e){return e[1]}},19(e){var r=[];function t(e){for(var t=-1,o=0;o<r.length;o++)if(r[o].identifier===e){t=o;break}return t}function o(e,o){for(var n={},a=[],i=0;i<e.length;i++){var p=e[i],c=o.base?p[0]+o.base:p[0],s=n[c]||0,l="".concat(c," ").concat(s);n[c]=s+1;var u=t(l),d={css:p[1],media:p[2],sourceMap:p[3],supports:p[4],layer:p[5]};if(-1!==u)r[u].references++,r[u].updater(d);else{var f=function(e,r){var t=r.domAPI(r);return t.update(e),function(r){r?(r.css!==e.css||r.media!==e.media||r.sourceMap!==e.sourceMap||r.supports!==e.supports||r.layer!==e.layer)&&t.update(e=r):t.remove()}}(d,o);o.byIndex=i,r.splice(i,0,{identifier:l,updater:f,references:1})}a.push(l)}return a}e.exports=function(e,n){var a=o(e=e||[],n=n||{});return function(e){e=e||[];for(var i=0;i<a.length;i++){var p=t(a[i]);r[p].references--}for(var c=o(e,n),s=0;s<a.length;s++){var l=t(a[s]);0===r[l].references&&(r[l].updater(),r.splice(l,1))}a=c}}},21(e){var r={};e.exports=function(e,t){var o=function(e){if(void 0===r[e]){var t=document.querySelector(e);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(e){t=null}r[e]=t}return r[e]}(e);if(!o)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");o.appendChild(t)}},23(e){e.exports=function(e){var r=document.createElement("style");return e.setAttributes(r,e.attributes),e.insert(r,e.options),r}},22(e,r,t){e.exports=function(e){var r=t.nc;r&&e.setAttribute("nonce",r)}},20(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=e.insertStyleElement(e);return{update:function(t){var o,n,a;o="",t.supports&&(o+="@supports (".concat(t.supports,") {")),t.media&&(o+="@media ".concat(t.media," {")),(n=void 0!==t.layer)&&(o+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),o+=t.css,n&&(o+="}"),t.media&&(o+="}"),t.supports&&(o+="}"),(a=t.sourceMap)&&"u">typeof btoa&&(o+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(o,r,e.options)},remove:function(){var e;null===(e=r).parentNode||e.parentNode.removeChild(e)}}}},24(e){e.exports=function(e,r){if(r.styleSheet)r.styleSheet.cssText=e;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(e))}}},18(e,r,t){var o=t(19),n=t.n(o),a=t(20),i=t.n(a),p=t(21),c=t.n(p),s=t(22),l=t.n(s),u=t(23),d=t.n(u),f=t(24),v=t.n(f),m=t(25),h={};h.styleTagTransform=v(),h.setAttributes=l(),h.insert=c().bind(null,"head"),h.domAPI=i(),h.insertStyleElement=d(),n()(m.A,h),m.A&&m.A.locals&&m.A.locals}}]);