import hashlib

import cv2
import numpy

assert cv2.ocl.useOpenCL()
picture = cv2.UMat((numpy.arange(256 * 384 * 3) ** 2 % 251).astype("uint8").reshape(256, 384, 3))
grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
print(hashlib.md5(cv2.resize(grey, (160, 96)).get()).hexdigest(), cv2.sumElems(grey)[0])
